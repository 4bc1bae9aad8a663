import pytest
from sklearn import metrics as sk

import streameval as se
from tests.integrations.support import on_two_ranks
from tests.support import require

torch = require("torch")
L = require("lightning")

from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint  # noqa: E402

from streameval.integrations.lightning import EpochMetrics  # noqa: E402
from tests.integrations.lightning_ranks import Replay, loader, trainer  # noqa: E402
from tests.integrations.ranks import ROWS, data  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")

TRUTH, PREDICTED = data()[0], data()[1].argmax(1)
EXPECTED = {
    "val_f1": sk.f1_score(TRUTH, PREDICTED, average="macro"),
    "val_accuracy": sk.accuracy_score(TRUTH, PREDICTED),
    "train_accuracy": sk.accuracy_score(TRUTH[:100], PREDICTED[:100]),
}


class Watcher(L.Callback):
    def on_train_start(self, trainer, module):
        self.after_sanity_check = module.val_metrics.count, dict(trainer.callback_metrics)


def test_callbacks_monitor_each_epochs_own_rows(tmp_path):
    model, watcher = Replay(), Watcher()
    best = ModelCheckpoint(monitor="val_f1", mode="max", filename="{val_f1:.3f}")
    stop = EarlyStopping("train_accuracy", mode="max", patience=2, check_on_train_epoch_end=True)
    fitted = trainer(tmp_path, max_epochs=9, callbacks=[best, stop, watcher])
    fitted.fit(model, loader(100), loader())
    assert watcher.after_sanity_check == (0, {})
    assert fitted.current_epoch == 3
    assert (model.train_metrics.count, model.val_metrics.count) == (100, ROWS)
    assert fitted.callback_metrics == pytest.approx(EXPECTED)
    assert best.best_model_path.endswith(f"val_f1={EXPECTED['val_f1']:.3f}.ckpt")
    [tested] = fitted.test(model, loader(30), verbose=False)
    assert tested["test_accuracy"] == pytest.approx(sk.accuracy_score(TRUTH[:30], PREDICTED[:30]))


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gloo")
    first, second = on_two_ranks("tests.integrations.lightning_ranks", folder)
    assert first == second
    return folder, first.pop("parallel"), first


def test_two_ranks_log_the_single_process_values(two_ranks):
    assert two_ranks[2] == pytest.approx(EXPECTED)


def restored_rows(path):
    metric = se.Accuracy()
    EpochMetrics(train=metric).load_state_dict(torch.load(path)["callbacks"]["EpochMetrics"])
    return metric.count


@pytest.mark.parametrize(("name", "rows"), [("step=3", 60), ("step=6", 20), ("both", 40)])
def test_a_checkpoint_holds_the_rows_of_every_rank_that_takes_it(two_ranks, name, rows):
    assert restored_rows(two_ranks[0] / f"{name}.ckpt") == rows


def test_a_checkpoint_that_one_rank_takes_is_written_and_says_what_it_lacks(two_ranks):
    with pytest.warns(se.MetricWarning, match=r"without this epoch's rows of the ranks \[1\]"):
        assert restored_rows(two_ranks[0] / "alone.ckpt") == 20


def test_under_tensor_parallelism_a_row_counts_once(two_ranks):
    folder, logged, _ = two_ranks
    assert restored_rows(folder / "parallel.ckpt") == 30
    assert logged["val_ari"] == pytest.approx(sk.adjusted_rand_score(TRUTH, PREDICTED))


def test_a_released_checkpoint_loads():
    metric, saved = se.Accuracy(), se.Accuracy().update([1, 2], [1, 1])
    EpochMetrics(train=metric).load_state_dict({"train": {"streameval": saved.to_bytes()}})
    assert metric == saved


def test_a_staged_fault_stops_the_run_but_not_its_checkpoints(device, tmp_path):
    class Diverging(Replay):
        def training_step(self, batch, batch_idx):
            scores = batch[1] * (torch.nan if batch_idx == 1 else 1)
            return super().training_step((batch[0].to(device), scores.to(device)))

    saver = ModelCheckpoint(every_n_train_steps=4)
    with pytest.raises(se.InputError, match="update 2 "):
        trainer(tmp_path, max_epochs=1, callbacks=[saver]).fit(Diverging(), loader(100))
    assert restored_rows(saver.best_model_path) == 70


def test_a_compiled_module_logs_the_same(tmp_path):
    torch.compiler.reset()
    model, fitted = Replay(), trainer(tmp_path, max_epochs=2)
    with torch._dynamo.config.patch(recompile_limit=4, fail_on_recompile_limit_hit=True):
        fitted.fit(torch.compile(model, backend="aot_eager"), loader(100), loader())
    assert (model.train_metrics.count, model.val_metrics.count) == (100, ROWS)
    assert fitted.callback_metrics == pytest.approx(EXPECTED)


def test_resuming_in_mid_epoch_keeps_the_rows_so_far(tmp_path):
    saver = ModelCheckpoint(every_n_train_steps=4)
    trainer(tmp_path, max_steps=4, callbacks=[saver]).fit(Replay(), loader(100))
    assert "EpochMetrics" in torch.load(saver.best_model_path)["callbacks"]

    def resumed(model):
        again = trainer(tmp_path, max_epochs=1, enable_checkpointing=False)
        again.fit(model, loader(100), ckpt_path=saver.best_model_path)
        return model.train_metrics.count

    assert resumed(Replay()) == 100
    changed = Replay()
    changed.train_metrics = se.MCC()
    with pytest.warns(se.MetricWarning, match="without the checkpoint's rows"):
        assert resumed(changed) == 60


@pytest.mark.parametrize(
    "when", [{}, {"every_n_train_steps": 10}, {"save_on_train_epoch_end": False}]
)
def test_resuming_after_an_epoch_leaves_its_rows_behind(when, tmp_path):
    saver, model = ModelCheckpoint(**when), Replay()
    trainer(tmp_path, max_epochs=1, callbacks=[saver]).fit(Replay(), loader(100), loader())
    again = trainer(tmp_path, max_epochs=2, enable_checkpointing=False)
    again.fit(model, loader(100), loader(), ckpt_path=saver.best_model_path)
    assert (again.global_step, model.train_metrics.count) == (20, 100)


def test_names_of_loaders_classes_and_groups(tmp_path):
    metrics = {"all": se.Recall(average=None, labels=[0]), "by": se.GroupBy(se.Accuracy())}

    class TwoLoaders(Replay):
        def configure_callbacks(self):
            return EpochMetrics(val=metrics)

        def validation_step(self, batch, batch_idx, dataloader_idx):
            if dataloader_idx:
                metrics["by"].update(*batch, group=batch[0] == 0)
            else:
                metrics["all"].update(*batch)

    validated = trainer(tmp_path)
    validated.validate(TwoLoaders(), [loader(), loader()], verbose=False)
    right = (TRUTH == PREDICTED).double()
    assert validated.callback_metrics == pytest.approx(
        {
            "val_all_recall[0]": right[TRUTH == 0].mean().item(),
            "val_by_accuracy/0": right[TRUTH != 0].mean().item(),
            "val_by_accuracy/1": right[TRUTH == 0].mean().item(),
        }
    )


@pytest.mark.parametrize("in_batches", [False, True])
def test_a_sampler_that_repeats_rows_is_pointed_out(in_batches, tmp_path):
    def padded(rows):
        sampler = torch.utils.data.DistributedSampler(range(rows), 2, 0, shuffle=False)
        if in_batches:
            return loader(size=1, batch_sampler=torch.utils.data.BatchSampler(sampler, 10, False))
        return loader(sampler=sampler)

    trainer(tmp_path).validate(Replay(), padded(100), verbose=False)
    with pytest.warns(se.MetricWarning, match="pads 101 rows to 102"):
        trainer(tmp_path).validate(Replay(), padded(101), verbose=False)


def test_misuse_is_named():
    shared = se.F1()
    with pytest.raises(se.InputError, match="cannot share"):
        EpochMetrics(train=shared, val=shared)
    with pytest.raises(se.InputError, match="val= takes an accumulator"):
        EpochMetrics(val=[shared])
    with pytest.raises(se.MergeError, match="Rolling"):
        EpochMetrics(train=se.Rolling(shared, size=5))
