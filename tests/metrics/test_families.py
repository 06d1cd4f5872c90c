"""Each family of real logs, against a slow parser of its own that shares nothing with the kernels.

A parser takes a record's text and yields (name, value, step). Steps are compared where the record states one.
"""

import ast
import csv
import json
import re
from collections import defaultdict

import pytest

from tests import naive

NUMBER = r"[-+]?(?:[\d,]*\.?\d+(?:[eE][-+]?\d+)?|nan|inf)"


def fields(guard, step=None, **keys):
    """For records that match `guard`: the number that follows each key's regex."""

    def parse(text):
        if re.search(guard, text):
            stated = step and int(re.search(step + r" *(\d+)", text)[1])
            for name, key in keys.items():
                for number in re.findall(rf"(?<![\w/]){key} *({NUMBER})", text):
                    yield name, float(number.replace(",", "")), stated

    return parse


def dicts(load, *names, step=None):
    def parse(text):
        if (found := re.search(r"\{['\"](?:epoch|train_|eval_)[^{}]*\}", text)) and any(
            n in text for n in names
        ):
            record = load(found[0])
            for name in names:
                if name in record:
                    yield name, float(record[name]), step and float(record[step])

    return parse


def mllog(*names):
    def parse(text):
        for part in text.split(":::MLLOG ")[1:]:
            try:
                record = json.JSONDecoder().raw_decode(part)[0]
            except ValueError:
                continue
            values = (
                record["value"] if isinstance(record["value"], dict) else {record["key"]: record["value"]}
            )
            yield from ((name, float(values[name]), None) for name in names if values.get(name) is not None)

    return parse


def tqdm(text):
    if found := re.fullmatch(r"(Running loglikelihood requests): .*\| (\d+)/\d+ \[.*\].*", text):
        yield "bar_count/" + found[1].replace(" ", "_"), float(found[2]), None


TIMM = fields(r"Acc@1 ", **{"Loss": "Loss ", "Acc@1": "Acc@1 ", "Acc@5": "Acc@5 "})
KERAS = {
    "val_loss": "val_loss:",
    "top_5_accuracy": "top_5_accuracy:",
    "mean_absolute_error": "mean_absolute_error:",
}
PARSERS = {
    "torchtitan": fields(
        r" step: +\d+ +loss", "step:", loss="loss:", tps="tps:", tflops="tflops:", mfu="mfu:"
    ),
    "nanogpt": fields(r"^step:\d+/", "step:", val_loss="val_loss:", step_avg="step_avg:"),
    "megatron": fields(
        r"iteration +\d+/",
        "iteration",
        lm_loss="lm loss:",
        grad_norm="grad norm:",
        learning_rate="learning rate:",
    ),
    "hf-trainer": dicts(ast.literal_eval, "eval_loss", "eval_runtime"),
    "hf-trainer-deepspeed": fields(
        r"\{'train_runtime| MA \d", train_runtime="'train_runtime':", Max_MA="Max_MA "
    ),
    "jsonl": dicts(json.loads, "train_loss", "train_lr", "test_acc1"),
    "fairseq": dicts(json.loads, "gnorm", "ups", step="num_updates"),
    "lightning": fields(r"Epoch \d+: v_", v_loss="v_loss ", recons="recons ", **{"v_t2m/R01": "v_t2m/R01 "}),
    "plain-training": fields(r"^\| epoch", "step", loss="loss ", ppl="ppl ", lr="lr "),
    "mmengine": TIMM,
    "swin-timm-style": TIMM,
    "tensorflow-horovod": fields(r"^\d+/\d+ - ", "^", **KERAS),
    "mlperf": mllog("eval_accuracy"),
    "mlperf-nccl": mllog("eval_accuracy", "reduced_train_loss"),
    "mlperf-nemo": mllog("eval_accuracy", "reduced_train_loss", "validation_step_time"),
    "mlperf-hpc": mllog("eval_error", "train_accuracy", "learning_rate"),
    "lm-eval-tqdm": tqdm,
    "ray-verl": fields(
        r" step:\d+ - ", "step:", **{key: key + ":" for key in ("actor/entropy", "perf/throughput")}
    ),
    "vllm-router": fields(r"process time|QPS", process_time="process time =", QPS="QPS:"),
}


@pytest.fixture(scope="module")
def families(real_logs, corpus_folder):
    files = defaultdict(list)
    with open(real_logs / "corpus.tsv", encoding="utf-8") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            files[row["family"]].append(corpus_folder / row["file"])
    return files


@pytest.mark.parametrize("family", PARSERS)
def test_a_family_agrees_value_for_value(corpus, families, family):
    expected = {}
    for path in families[family]:
        for record in naive.records(path.read_bytes()):
            for name, value, step in PARSERS[family](record.text):
                expected.setdefault((str(path), name), []).append((record.line, repr(value), step))
    assert expected
    found = defaultdict(list)
    stated = any(step is not None for points in expected.values() for _, _, step in points)
    for row in corpus.metrics(
        sorted({phase + name for _, name in expected for phase in ("", "val/")})
    ).to_pylist():
        found[row["file"], row["name"].removeprefix("val/")].append(
            (row["line"], repr(row["value"]), row["step"] if stated else None)
        )
    for key, points in expected.items():
        assert found[key] == points, key


def test_kernel_messages_have_no_metrics(corpus, families):
    assert set(families) - set(PARSERS) == {"kernel-xid-fabricmanager"}
    files = {str(path) for path in families["kernel-xid-fabricmanager"]}
    assert files.isdisjoint(corpus.metrics("*")["file"].unique().to_pylist())
