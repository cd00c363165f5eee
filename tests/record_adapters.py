"""Has PEFT save adapters for tiny models, records its logits with them, and checks that it opens ours.

Run `python -m tests.record_adapters` with the `benchmark` extra and `peft` installed.
"""

import json
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import peft
import torch
from transformers import AutoModelForSeq2SeqLM

from paranet_jax.checkpoints.adapters import CONFIG, WEIGHTS, read_adapter
from paranet_jax.checkpoints.loading import load_checkpoint
from paranet_jax.models.adapters import adapted
from tests import tiny
from tests.adapters import FOLDER, MARIAN, PROBED, SAVED, change_json, exported, pair, probed_logits

CONFIGS = {
    "t5-qv": {"r": 2, "lora_alpha": 5, "target_modules": ["q", "v"]},
    "t5-all": {"r": 2, "lora_alpha": 2, "target_modules": "all-linear", "use_rslora": True},
    "t5-bfloat16": {"r": 3, "lora_alpha": 3, "target_modules": ["k", "o", "wi_1"]},
    "marian-qv": {"r": 2, "lora_alpha": 5, "target_modules": ["q_proj", "v_proj"]},
    "marian-all": {"r": 2, "lora_alpha": 2, "target_modules": "all-linear", "use_rslora": True},
}


def network(base):
    return AutoModelForSeq2SeqLM.from_pretrained(base, dtype=torch.float32)


def save(name, base, folder, **config):
    torch.manual_seed(0)
    model = peft.get_peft_model(network(base), peft.LoraConfig(task_type="SEQ_2_SEQ_LM", **config))
    for key, tensor in model.named_parameters():
        if "lora_B" in key:
            tensor.normal_(0, 0.2)
    (model.bfloat16() if "bfloat16" in name else model).save_pretrained(folder)
    (folder / "README.md").unlink()
    change_json(folder / CONFIG, base_model_name_or_path=name.partition("-")[0])


def peft_logits(base, folder, kind):
    source, target, start = pair(kind)
    model = network(base)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # PEFT warns of missing tensors and of unknown settings.
        model = peft.PeftModel.from_pretrained(model, folder).eval()
    kept = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
    assert kept.keys() == peft.load_peft_weights(str(folder)).keys(), f"PEFT has no place for some of {WEIGHTS}"
    output = model(input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([[start, *target[:-1]]]))
    return output.logits[0][:, PROBED].double().numpy()


def compared(base, folder, kind):
    theirs = peft_logits(base, folder, kind)
    model = adapted(load_checkpoint(base, "float32").model, read_adapter(folder).tensors, "float32")
    difference = np.abs(probed_logits(model, kind) - theirs).max()
    print(f"{folder.name}: the logits differ by at most {difference:.1e}")
    assert difference < 1e-3
    return theirs.round(5).tolist()


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        bases = {"t5": tiny.write_checkpoint(Path(temporary, "t5"), 1, **tiny.KINDS["gated-gelu"]), "marian": MARIAN}
        logits = {"peft": peft.__version__}
        for name, kind in SAVED.items():
            save(name, bases[kind], FOLDER / name, **CONFIGS[name])
            logits[name] = compared(bases[kind], FOLDER / name, kind)
        save("t5-head", bases["t5"], FOLDER / "t5-head", r=2, target_modules=["lm_head"])
        (FOLDER / "logits.json").write_text(json.dumps(logits) + "\n")
        for kind, base in bases.items():
            compared(base, exported(Path(temporary, f"exported-{kind}"), base), kind)
