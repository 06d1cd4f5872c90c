import itertools
import textwrap

import pytest

from logsearch.formats.compiling import compile_formats
from logsearch.formats.files import built_in
from logsearch.kernels.loose import read_text
from logsearch.runs.settings.meanings import Meanings
from logsearch.runs.settings.reader import BEGINS, NEAR, SettingsReader
from logsearch.runs.statement_columns import places_in

PREFIXES = [
    "",
    " 3: ",
    "[default1]:",
    "12: [rank4]:[rank4]:",
    "[1,2]<stdout>:",
    "node7: ",
    "trainer-1  | ",
    "[pod/trainer-0/main] ",
    "2025-03-01T08:00:00.123456789Z ",
    "(Trainer pid=88, ip=10.0.0.4) ",
]
LOGGERS = [
    "[2025-03-01 08:00:00,123] [INFO] [setup.py:10:show] ",
    "2025-03-01 08:00:00,123 - trainer - INFO - ",
    "[INFO|setup.py:10] 2025-03-01 08:00:00,123 >> ",
    "I0301 08:00:00.123456 4100 setup.py:10] ",
    "INFO 03-01 08:00:00 [setup.py:10] ",
    "INFO:trainer:",
    "2025-03-01,08:00:00 | INFO | ",
    "2025-03-01 08:00:00.123 | INFO     | trainer:show:10 - ",
    "03/01/2025 08:00:00 - INFO - __main__ - ",
    "[2025-03-01 08:00:00 trainer] (setup.py 10): INFO ",
]
FORMATS = {
    "json": ('{\n  "optim": {\n    "lr": 0.01,\n    "betas": [\n      0.9,\n      0.95\n    ]\n  },\n  "tag": "a"\n}',
             {"optim.lr": 0.01, "optim.betas": [0.9, 0.95], "tag": "a"}),
    "pprint": ("Final settings: {'data': {'path': '/d',\n          'shuffle': True},\n 'top': None}",
               {"data.path": "/d", "data.shuffle": True, "top": None}),
    "namespace": ("Namespace(depth=3, name='x, y', skip=[])", {"depth": 3, "name": "x, y", "skip": []}),
    "arguments": ("Using TrainingArguments(\nfsdp={'size': 0},\nout=runs/a,\nlabels=None,\n)",
                  {"fsdp.size": 0, "out": "runs/a", "labels": None}),
    "megatron": ("---- arguments ----\n  hidden_size ........ 512\n  split .............. 98,1,1",
                 {"hidden_size": 512, "split": "98,1,1"}),
    "deepspeed": ('  zero_config ....... stage=2 bucket=2,000,000\n'
                  '  a_name_that_is_too_long_for_dots  {\n    "on": true\n}',
                  {"zero_config.stage": 2, "zero_config.bucket": 2_000_000,
                   "a_name_that_is_too_long_for_dots.on": True}),
    "header": ("owner: ada\nsize: 7B\nsampling: {'top_k': 5}\nready: True",
               {"owner": "ada", "size": "7B", "sampling.top_k": 5, "ready": True}),
    "yaml": ("Run config:\nmodel:\n  layer_cfg:\n    width: 8\n  blocks:\n  - 1\n  - 2\nseed: 3",
             {"model.layer_cfg.width": 8, "model.blocks": [1, 2], "seed": 3}),
    "python": ("Config:\nepochs = 2\nloader = dict(\n    size=4,\n    kind='plain')",
               {"epochs": 2, "loader.size": 4, "loader.kind": "plain"}),
    "inline": ("Starting an engine with config: model='m', layers=2, dtype=torch.float16",
               {"model": "m", "layers": 2, "dtype": "torch.float16"}),
    "defaults": ("--- Options ---\n   depth: 4    \t[default: 2]\n      lr: 0.1", {"depth": 4, "lr": 0.1}),
    "maxtext": ("Config param steps: 900\nConfig param axes: ['a']", {"steps": 900, "axes": ["a"]}),
    "nccl": ("h:1:1 [0] NCCL INFO NCCL_MIN_CTAS set by environment to 4.\n"
             "h:1:1 [0] NCCL INFO NCCL_ALGO set by environment to Ring", {"NCCL_MIN_CTAS": 4, "NCCL_ALGO": "Ring"}),
    "one line": ("lr=0.1 batch_size=4 net=small\nstep=1 batch_size=8 took=3",
                 {"lr": 0.1, "batch_size": 4, "net": "small"}),
    "labelled line": ("fit/runner: task=a, epochs=3, save=True", {"task": "a", "epochs": 3, "save": True}),
    "colons": ("Hyperparameters: lr: 0.1, depth: 4, net: small", {"lr": 0.1, "depth": 4, "net": "small"}),
    "labels": ("Learning rate: 0.1\nBatch size: 4\nNet: small\nTrain loss: 2.5",
               {"Learning_rate": 0.1, "Batch_size": 4, "Net": "small"}),
    "comments": ("Overriding: depth = 2\nUsing settings:\nlr = 1e-3 # low\ntag = 'a #1'\nEpoch 1 = 3",
                 {"depth": 2, "lr": 0.001, "tag": "a #1"}),
    "toml": ('Loaded config:\n[net]\nname = "a"\n[optim]\nname = "b"', {"net.name": "a", "optim.name": "b"}),
    "tree": ("├── net\n│   └── kind: a\n│       size: 2\n└── data\n    └── root: /d\n        workers: 3",
             {"net.kind": "a", "net.size": 2, "data.root": "/d", "data.workers": 3}),
    "command": ("Command: python3.12 fit.py --lr 0.2 --amp", {"lr": 0.2, "amp": True}),
    "seed": ("Loading\n[rank: 0] Seed set to 17", {"seed": 17}),
    "environment": ("+ SHARDS=\n+ SHARDS=4\n+ export DATA_PATH=/d\n+ export PYTHONPATH=/p\n_LMFILES_=/m\nPATH=/bin",
                    {"SHARDS": 4, "DATA_PATH": "/d"}),
    "mlperf": (':::MLLOG {"event_type": "POINT_IN_TIME", "key": "opt_name", "value": "sgd", "metadata": {}}\n'
               ':::MLL 1600000000.5 lora_rank: {"value": 8, "metadata": {}}', {"opt_name": "sgd", "lora_rank": 8}),
    "shell": ("+ export BATCH=16\n+ export HF_TOKEN=abc\n"
              "+ torchrun --nnodes=2 fit.py --max-len 64 --fast a.b=c --x=1 m.n=2",
              {"BATCH": 16, "nnodes": 2, "max_len": 64, "fast": "a.b=c", "x": 1, "m.n": 2}),
}  # fmt: skip
NOT_SETTINGS = [
    "{'loss': 0.5, 'grad_norm': 1.5, 'learning_rate': 1e-05, 'epoch': 0.1}",
    '{"epoch": 1, "loss": "2.5", "wps": "100.5", "lr": "0.001", "wall": "12"}',
    '{"level": "info", "msg": "ready", "host": "a", "port": 80}',
    "step: 10  loss: 2.0\nstep: 11  loss: 1.9\nstep: 12  loss: 1.8\nstep: 13  loss: 1.7",
    "***** eval metrics *****\n  epoch = 1.0\n  eval_samples = 9\n  eval_f = 0.5\n  eval_g = 0.2",
    "loss: 0.5\nrecall: 0.7\nprecision: 0.2\nlr: 0.01",
    "[0]:\n  time : 2025-01-01_10:00:00\n  host : n1\n  rank : 3 (local_rank: 3)\n  exitcode : 1 (pid: 5)",
    'Traceback (most recent call last):\n  File "a.py", line 1, in f\n'
    "    config = ModelConfig(width=width)\nTypeError: no",
    "Note: this may take a while\nWarning: disk is slow\nwandb: syncing\nsrun: job queued\nInfo: done",
    "Net(\n  (0): Linear(in_features=4, out_features=2, bias=True)\n)",
    "fused_op ............. [NO] ....... [OKAY]",
    "Loading ... done",
    "Current host: n1\nFree memory: 12\nJob name: fit\nDisk used: 3",
    "pid=4 host=n1 state=ready port=80",
    "recall: 0.5, precision: 0.25, support: 8",
    "epochs=3 loss=0.5 took=12",
    ':::MLLOG {"event_type": "POINT_IN_TIME", "key": "val_f", "value": 0.5, "metadata": {"epoch_num": 1}}',
    ":::MLLOG {broken",
]


def found_in(lines):
    found, texts, meanings = [], [line.encode() for line in lines], Meanings(built_in())
    places = places_in(read_text(b"\n".join(texts) + b"\n", compile_formats(built_in())))
    reader, numbers = SettingsReader(1, found.extend, meanings), range(1, len(texts) + 1)
    begin = zip(numbers, meanings.may_begin(texts, places), strict=True)
    reader.feed(numbers, [BEGINS if may or n < reader.top else NEAR for n, may in begin], texts, places)
    reader.flush()
    return found


def settings_of(lines):
    return {key: value for _, key, value, _ in found_in(lines)}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("prefix", PREFIXES)
def test_each_format_behind_each_prefix(name, prefix):
    text, expected = FORMATS[name]
    assert settings_of(prefix + line for line in text.split("\n")) == expected


@pytest.mark.parametrize("name", ["json", "namespace", "arguments", "deepspeed", "yaml", "python", "header"])
@pytest.mark.parametrize("logger", LOGGERS)
def test_each_format_from_a_logger(name, logger):
    text, expected = FORMATS[name]
    assert settings_of((logger + text).split("\n")) == expected


@pytest.mark.parametrize("name", FORMATS)
def test_ranks_that_interleave(name):
    text, expected = FORMATS[name]
    lines = [f"{task}: {line}" for line in text.split("\n") for task in range(3)]
    assert settings_of(lines) == expected


@pytest.mark.parametrize("name", FORMATS)
def test_blank_lines_and_trailing_spaces_change_nothing(name):
    text, expected = FORMATS[name]
    assert settings_of(text.replace("\n", "  \n\n").split("\n")) == expected


@pytest.mark.parametrize(("text", "prefix"), list(itertools.product(NOT_SETTINGS, ["", "[rank1]:"])))
def test_results_prose_and_tracebacks_are_not_settings(text, prefix):
    assert settings_of(textwrap.indent(text, prefix).split("\n")) == {}


def test_json_in_a_markdown_table_has_each_key_on_its_line():
    lines = ["| { | |", '| "a": { | |', '| "b": "x | y" | |', "| }, | |", '| "c": 2 | |', "| } |"]
    assert [item[:3] for item in found_in(lines)] == [(3, "a.b", "x | y"), (5, "c", 2)]


def test_a_dump_outlasts_other_output_and_being_cut_short():
    lines = [
        "Model config {",
        '  "a": 1,',
        "[2025-03-01 08:00:00] [INFO] loading",
        "Loaded 3 shards",
        '  "b": 2,',
    ]
    assert settings_of(lines) == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    "start", ["", "config: ", "config: {'a': ", "Namespace(a=", "  key ...... ", "A=", "a: 1, "]
)
@pytest.mark.parametrize(
    "unit", [" ", "a", "a=", "'", "\\'", "[", "{'a':", "a(", "a: ", "1,", ", ", "<a", "[]", "a: 1, ", "a=1 "]
)
def test_a_long_repetitive_line_is_read_through(start, unit):
    """Anything quadratic would take minutes here."""
    lines = [
        start + unit * (100_000 // len(unit)) + "x",
        "h:1:1 [0] NCCL INFO NCCL_X set by environment to 1.",
    ]
    assert settings_of(lines)["NCCL_X"] == 1
