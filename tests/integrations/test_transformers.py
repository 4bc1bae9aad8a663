"""`compute_metrics` in a real Trainer, on tiny models with random weights."""

import math
import weakref

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

import streameval as se
from tests.support import require

torch, transformers = require("torch"), require("transformers")

from streameval.integrations.transformers import compute_metrics  # noqa: E402

WORDS = 11
RANDOM = np.random.default_rng(0)
TEXTS = [RANDOM.integers(1, WORDS, length).tolist() for length in RANDOM.integers(3, 9, 14)]
MODES = [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}]
every_mode = pytest.mark.parametrize("mode", MODES, ids=["whole", "by batch", "listed"])


def tiny(kind, **options):
    torch.manual_seed(0)
    sizes = {"n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 1, "initializer_range": 0.5}
    tokens = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = transformers.GPT2Config(vocab_size=WORDS, **sizes, **tokens, **options)
    return getattr(transformers, f"GPT2{kind}")(config).eval()


def collate(examples):
    """Pad each batch to its own longest text, so that batches differ in shape."""

    def padded(name, filler):
        rows = [torch.tensor(example[name]) for example in examples]
        is_text = rows[0].ndim and not rows[0].is_floating_point()
        return torch.nn.utils.rnn.pad_sequence(rows, True, filler) if is_text else torch.stack(rows)

    tokens = padded("input_ids", 0)
    return {"input_ids": tokens, "attention_mask": tokens > 0, "labels": padded("labels", -100)}


@pytest.fixture
def trainer(tmp_path):
    def build(model, labels, function, mode, **more):
        arguments = transformers.TrainingArguments(
            tmp_path, per_device_eval_batch_size=4, use_cpu=True, report_to="none", **mode
        )
        rows = [{"input_ids": text, "labels": y} for text, y in zip(TEXTS, labels, strict=True)]
        return transformers.Trainer(
            model, arguments, collate, eval_dataset=rows, compute_metrics=function, **more
        )

    return build


def logits_of(model):
    with torch.no_grad():
        return [model(torch.tensor([text])).logits[0].double().numpy() for text in TEXTS]


def assert_reports(trainer, **expected):
    for _ in range(2):  # nothing is left of the first evaluation
        found = trainer.evaluate()
        assert {name: found[f"eval_{name}"] for name in expected} == pytest.approx(expected, 1e-5)


@every_mode
def test_a_causal_model(trainer, mode):
    model = tiny("LMHeadModel")
    with torch.no_grad():
        losses = [model(ids := torch.tensor([text]), labels=ids).loss.item() for text in TEXTS]
    loss = np.average(losses, weights=[len(text) - 1 for text in TEXTS])
    pairs = zip(logits_of(model), TEXTS, strict=True)
    right = np.concatenate([logits[:-1].argmax(1) == text[1:] for logits, text in pairs])
    function = compute_metrics(se.Suite(perplexity=se.Perplexity(), accuracy=se.Accuracy()))
    assert_reports(
        trainer(model, TEXTS, function, mode), perplexity=math.exp(loss), accuracy=right.mean()
    )


def test_by_batch_no_logits_are_held(trainer):
    seen, function = [], compute_metrics(se.Perplexity(shift=True))

    def watched(prediction, compute_result):
        assert not any(storage() for storage in seen)
        seen.append(weakref.ref(prediction.predictions.untyped_storage()))
        assert seen[-1]() is not None
        return function(prediction, compute_result)

    found = trainer(tiny("LMHeadModel"), TEXTS, watched, MODES[1]).evaluate()
    assert len(seen) == 4
    assert found["eval_perplexity"] > 1


@every_mode
@pytest.mark.parametrize("takes_argmax", [False, True])
def test_a_label_for_each_token(trainer, mode, takes_argmax):
    model, labels = tiny("ForTokenClassification", num_labels=3), [np.mod(t, 3) for t in TEXTS]
    guesses = np.concatenate(logits_of(model)).argmax(1)
    more = {"preprocess_logits_for_metrics": lambda logits, _: logits.argmax(-1)}
    function = compute_metrics(se.F1(average="macro"))
    assert_reports(
        trainer(model, labels, function, mode, **(more if takes_argmax else {})),
        f1=metrics.f1_score(np.concatenate(labels), guesses, average="macro"),
    )


@every_mode
@pytest.mark.parametrize("threshold", [None, 0.3])
def test_two_classes(trainer, mode, threshold):
    model, y = tiny("ForSequenceClassification", num_labels=2), [text[0] % 2 for text in TEXTS]
    p = special.softmax(logits_of(model), 1)[:, 1]
    suite = se.Suite(f1=se.F1(threshold=threshold), ap=se.AveragePrecision(), nll=se.LogLoss())
    assert_reports(
        trainer(model, y, compute_metrics(suite), mode),
        f1=metrics.f1_score(y, p > (threshold or 0.5)),
        ap=metrics.average_precision_score(y, p),
        nll=metrics.log_loss(y, p),
    )


@every_mode
def test_regression_and_tags(trainer, mode):
    model, y = tiny("ForSequenceClassification", num_labels=1), [text[0] / 4 for text in TEXTS]
    expected = metrics.mean_absolute_error(y, logits_of(model))
    assert_reports(trainer(model, y, compute_metrics(se.MAE()), mode), mae=expected)

    model = tiny("ForSequenceClassification", num_labels=3)
    y = [[float(token % 2) for token in text[:3]] for text in TEXTS]
    expected = metrics.f1_score(y, np.array(logits_of(model)) > 0, average="micro")
    function = compute_metrics(se.F1(average="micro", multilabel=True, threshold=0.5))
    assert_reports(trainer(model, y, function, mode), f1=expected)


def test_an_encoder_decoder_is_not_shifted_unasked(trainer):
    torch.manual_seed(0)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 1}
    config = transformers.T5Config(vocab_size=WORDS, **sizes, decoder_start_token_id=0)
    model, labels = transformers.T5ForConditionalGeneration(config), [t[:3] for t in TEXTS]
    with pytest.raises(se.InputError, match="shift=False"):
        trainer(model, labels, compute_metrics(se.Perplexity()), MODES[1]).evaluate()
    function = compute_metrics(se.Perplexity(), shift=False)
    found = trainer(model, labels, function, MODES[1]).evaluate()
    assert found["eval_perplexity"] == pytest.approx(math.exp(found["eval_loss"]), 1e-5)


def test_a_refused_or_abandoned_evaluation_leaves_nothing():
    def batch(label, logit=1.0):
        return transformers.EvalPrediction(np.array([[0.0, logit]]), np.array([label]))

    function = compute_metrics(se.Accuracy())
    assert function(batch(0), compute_result=False) == {}
    with pytest.raises(se.InputError, match="missing"):
        function(batch(0, math.nan), compute_result=False)
    assert function(batch(1)) == {"accuracy": 1.0}
    function(batch(0), compute_result=False)
    function.reset()
    assert function(batch(1)) == {"accuracy": 1.0}


def test_what_the_trainer_cannot_serve():
    with pytest.raises(se.InputError, match="GroupBy needs group="):
        compute_metrics(se.GroupBy(se.Accuracy()))
    with pytest.raises(se.InputError, match="shift="):
        compute_metrics(se.Perplexity(shift=True), shift=False)
    spans = transformers.EvalPrediction((np.eye(2),) * 2, (np.arange(2),) * 2)
    with pytest.raises(se.InputError, match="label_names="):
        compute_metrics(se.Accuracy())(spans)


def token_batch(classes, ahead=None, share=1.0):
    """Return labels, and logits that are random or know the label so many places ahead."""
    random = np.random.default_rng(1)
    tokens, logits = random.integers(0, classes, (8, 40)), random.normal(size=(8, 40, classes))
    if ahead is not None:
        logits += 9 * np.eye(classes)[np.roll(tokens, -ahead, 1)]
    return logits, np.where(random.random(tokens.shape) < share, tokens, -100)


@pytest.mark.parametrize("takes_argmax", [False, True])
@pytest.mark.parametrize("signs", [{"classes": 5, "ahead": 1}, {"classes": 60}])
def test_a_causal_model_is_not_left_unshifted_in_silence(signs, takes_argmax):
    logits, labels = token_batch(**signs)
    batch = transformers.EvalPrediction(logits.argmax(-1) if takes_argmax else logits, labels)
    with pytest.warns(se.MetricWarning, match="looks causal.*shift=True"):
        unasked = compute_metrics(se.Accuracy())(batch)
    assert unasked == compute_metrics(se.Accuracy(), shift=False)(batch)
    right = logits.argmax(-1)[:, :-1] == labels[:, 1:]
    assert compute_metrics(se.Accuracy(), shift=True)(batch) == {"accuracy": right.mean()}


def test_a_masked_model_is_not_shifted_in_silence():
    batch = transformers.EvalPrediction(*token_batch(60, ahead=0, share=0.15))
    assert compute_metrics(se.Accuracy())(batch) == {"accuracy": 1.0}
    with pytest.warns(se.MetricWarning, match="masked.*shift=False"):
        compute_metrics(se.Perplexity())(batch)
    assert compute_metrics(se.Perplexity(), shift=False)(batch)["perplexity"] < 1.1
    lone_answers = transformers.EvalPrediction(*token_batch(60, ahead=1, share=0.15))
    assert compute_metrics(se.Perplexity())(lone_answers)["perplexity"] < 1.1


@pytest.mark.parametrize("takes_argmax", [False, True])
def test_the_first_batch_may_be_one_token_long(takes_argmax):
    logits, labels = token_batch(3)
    scores, function = logits.argmax(-1) if takes_argmax else logits, compute_metrics(se.Accuracy())
    function(transformers.EvalPrediction(scores[:, :1], labels[:, :1]), compute_result=False)
    found = function(transformers.EvalPrediction(scores[:, 1:], labels[:, 1:]))
    assert found == {"accuracy": (logits.argmax(-1) == labels).mean()}


def test_padding_among_true_values():
    batch = transformers.EvalPrediction(np.ones((2, 2)), np.array([[2.0, 2.0], [2.0, -100.0]]))
    with pytest.warns(se.MetricWarning, match="flatten=True and ignore_label=-100"):
        compute_metrics(se.MAE())(batch)
    assert compute_metrics(se.MAE(flatten=True, ignore_label=-100))(batch) == {"mae": 1.0}


def test_a_real_causal_model_without_a_perplexity(trainer):
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=50, n_embd=8, n_layer=1, n_head=1)
    model = transformers.GPT2LMHeadModel(config).to(torch.bfloat16)
    with pytest.warns(se.MetricWarning, match="shift=True"):
        trainer(model, TEXTS, compute_metrics(se.Accuracy()), MODES[1]).evaluate()
