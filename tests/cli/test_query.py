"""Retrieval metrics on the command."""

import streameval as se
from tests.cli.test_cli import run  # noqa: F401
from tests.source_rows import RANKING, as_queries, search_log

# ruff: noqa: F811

LOG = search_log()
METRICS = "--metric ndcg:k=5 --metric mrr --true rel --score s"


def test_a_candidate_a_line(run):
    LOG.to_csv("lines.csv")
    expected = RANKING.score(**as_queries(LOG))
    run(f"evaluate lines.csv {METRICS} --query user,at --save all --html page.html")
    assert se.load("all").result() == expected
    run(f"evaluate lines.csv {METRICS} --query text --by country --save each --html page.html")
    assert se.load("each")["fr"].result() == RANKING.score(**as_queries(LOG[LOG.country == "fr"]))
    assert "query: text" in run("show each --about").out


def test_a_query_a_line(run):
    lists = LOG.groupby("search")[["rel", "s"]].agg(list)
    lists.to_csv("lists.csv")
    lists.to_parquet("lists.parquet")
    lists.to_json("lists.jsonl", orient="records", lines=True)
    for ending in ("csv", "parquet", "jsonl"):
        run(f"evaluate lists.{ending} {METRICS} --save {ending}")
        assert se.load(ending).result() == RANKING.score(**as_queries(LOG))


def test_the_flag_is_named_when_it_is_forgotten(run):
    LOG.to_csv("lines.csv")
    assert "--query" in run(f"evaluate lines.csv {METRICS}", 2).err


def test_two_models_on_a_candidate_a_line(run):
    log = LOG.assign(t=LOG.s + LOG.rel / 4)
    log.to_csv("lines.csv")
    old, new = as_queries(log), as_queries(log.assign(s=log.t))
    expected = se.Compare(RANKING, models=["s", "t"])
    expected.update(old["y_true"], y_score={"s": old["y_score"], "t": new["y_score"]})
    assert "better" in run(f"compare lines.csv {METRICS} --score t --query search --save both").out
    assert se.load("both").result() == expected.result()
    assert se.load("both").difference("t", "ndcg") == expected.difference("t", "ndcg")
