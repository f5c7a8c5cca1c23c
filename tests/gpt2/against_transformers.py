"""Compares milkweed-gpt2 with transformers: against_transformers.py [MODEL]

MODEL is a name on Hugging Face. The build is in $MW_BUILD_DIR, or else build/.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MW_BUILD_DIR", ROOT / "build")) / "bin"
FILES = ["config.json", "merges.txt", "model.safetensors", "vocab.json"]
TOLERANCE = 1e-3
TOKENS = 32
STEPS, ROWS, LENGTH, RATE = 10, 4, 32, 5e-5

PROMPTS = [
    "The milkweed plant is the only food of",
    "In 1969, engineers at Bell Labs wrote",
    "Café owners in Zürich say that the city's 42 new trams",
]

TEXTS = [
    "Hello, world! It's what they'd've said; I'M SURE we'll see 'twas so.",
    "  two spaces,   three,\ta tab,\n\nblank lines \r\n and trailing   ",
    "3.14159 1,000,000 0x7fff ½ ² Ⅷ ٣٤٥ 1st 22nd",
    "naïve façade Ελληνικά русский עברית العربية हिन्दी ไทย",
    "日本語のテキスト、中文文本，한국어 텍스트",
    "e\u0301 🦋 👩\u200d👩\u200d👧 🇳🇿",
    "\u00a0\u00a0x\u2003\u2003y \u0085\u0085z \u180e\u180e \x1c\x1c \ufeff",
    "<|endoftext|>one <|endoftext|> two<|endoftext|><|endoftext|><|endoftext",
    "a" * 3000 + " " * 500 + "=" * 777,
]


def draw_texts(seed):
    """Their characters are old enough for both sides to know what kind each is."""
    draw = random.Random(seed)
    known = [
        chr(code)
        for code in range(1, 0x10000)
        if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs", "Co")
    ]
    usual = [*"   \n\t'.,-stdmlrve019", "'ll", "the", "ing"]
    return [
        "".join(draw.choice(known if draw.random() < odds else usual) for _ in range(200))
        for odds in (0.02, 0.2, 0.8)
        for _ in range(100)
    ]


def gpt2(folder, *options, prompts=()):
    command = [BIN / "milkweed", "dev", "--hosts", "2", "--", BIN / "milkweed-gpt2", folder]
    command += ["--device=cpu", *options, *(f"--prompt={prompt}" for prompt in prompts)]
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"milkweed-gpt2 {options} failed: {done.stderr.decode()}")
    return done.stdout.decode(), done.stderr.decode()


def read_ids(out):
    return [[int(word) for word in line.split()] for line in out.splitlines()]


def require(condition, complaint):
    if not condition:
        sys.exit(f"FAILED: {complaint}")


def check_tokeniser(folder, tokeniser):
    seed = int(os.environ.get("MW_SEED", random.randrange(1 << 31)))
    files = [ROOT / "LICENSE", ROOT / "README.md", ROOT / "client/examples/gpt2/tokenise.c"]
    texts = TEXTS + [file.read_text() for file in files] + draw_texts(seed)
    found = read_ids(gpt2(folder, "--tokens=0", "--ids", prompts=texts)[0])
    for text, ids in zip(texts, found, strict=True):
        require(ids == tokeniser(text).input_ids, f"MW_SEED={seed}: other tokens for {text!r}")
    out = gpt2(folder, "--tokens=0", prompts=texts)[0]
    require(out == "".join(text + "\n" for text in texts), "the tokens do not spell the texts")
    print(f"tokeniser: the same {sum(map(len, found))} tokens of {len(texts)} texts, seed {seed}")


@torch.no_grad()
def continue_greedily(model, tokeniser, prompt):
    """Gives all the tokens and each step's logits. Those come from one pass with no cache."""
    start = tokeniser(prompt, return_tensors="pt")
    ids = model.generate(
        **start, max_new_tokens=TOKENS, do_sample=False, pad_token_id=tokeniser.eos_token_id
    )
    require(ids.shape[1] == start.input_ids.shape[1] + TOKENS, f"{prompt!r} ends early")
    return ids[0].tolist(), model(ids).logits[0, -TOKENS - 1 : -1].numpy()


def check_generation(folder, wanted, split, scratch):
    path = scratch / "logits.npy"
    options = [f"--tokens={TOKENS}", "--ids", f"--logits={path}", *split.split()]
    out, err = gpt2(folder, *options, prompts=PROMPTS[: len(wanted)])
    require("--pp" not in split or "host=2" in err, f"the stages share a host: {err}")
    difference = np.abs(np.load(path) - np.stack([logits for _, logits in wanted])).max()
    print(f"{split}: the logits of {len(wanted)} x {TOKENS} tokens differ by {difference:.1e}")
    require(read_ids(out) == [ids for ids, _ in wanted], f"{split} chose other tokens")
    require(difference <= TOLERANCE, "that is too much")


def tune(model, tokeniser, text):
    """The model stays in evaluation mode, which turns dropout off.

    The loss is taken in float64. In float32 PyTorch loses unlikely tokens from the softmax's sum,
    which moves these losses 1e-3 away from those of a model that is all float64.
    """
    ids = torch.tensor(tokeniser(text).input_ids)
    optimiser = torch.optim.AdamW(model.parameters(), lr=RATE)
    losses = []
    for step in range(STEPS):
        part = ids[step * ROWS * LENGTH :][: ROWS * LENGTH + 1]
        logits = model(part[:-1].view(ROWS, LENGTH)).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1).double(), part[1:])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return np.array(losses)


def check_tuning(folder, wanted, split, saved):
    options = [f"--steps={STEPS}", f"--batch={ROWS}", f"--length={LENGTH}", f"--rate={RATE}"]
    out, err = gpt2(folder, "--tune", ROOT / "LICENSE", "--save", saved, *options, *split.split())
    losses = np.array([float(loss) for loss in re.findall(r"^step .* loss (\S+)$", err, re.M)])
    require(len(losses) == STEPS and not out, f"{split} printed {out}{err}")
    difference = np.abs(losses - wanted).max()
    print(
        f"{split}: {STEPS} losses, {losses[0]:.4f} to {losses[-1]:.4f}, differ by {difference:.1e}"
    )
    require(difference <= TOLERANCE, "that is too much")


@torch.no_grad()
def check_saved(saved, model, tokeniser):
    start = tokeniser(PROMPTS[0], return_tensors="pt")
    ours, theirs = (m(**start).logits.log_softmax(-1) for m in (load(saved), model))
    difference = (ours - theirs).abs().max().item()
    print(f"saved, and loaded by transformers: log-probabilities differ by {difference:.1e}")
    require(difference <= 10 * TOLERANCE, "that is too much")


def load(folder):
    return transformers.GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).eval()


def main(name="distilbert/distilgpt2"):
    sys.stdout.reconfigure(line_buffering=True)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = snapshot_download(name, allow_patterns=FILES)
    tokeniser = transformers.AutoTokenizer.from_pretrained(folder)
    model = load(folder)
    check_tokeniser(folder, tokeniser)

    wanted = [continue_greedily(model, tokeniser, prompt) for prompt in PROMPTS]
    out, _ = gpt2(folder, "--tokens", TOKENS, prompts=PROMPTS[:1])
    require(out == tokeniser.decode(wanted[0][0]) + "\n", f"stdout was {out!r}")
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        for split in ["--tp 1", "--tp 2", "--tp 3", "--pp 2"]:
            check_generation(folder, wanted[:1], split, scratch)
        check_generation(folder, wanted, "--pp 2 --dp 2 --tp 2", scratch)

        losses = tune(model, tokeniser, (ROOT / "LICENSE").read_text())
        for split in ["--dp 2 --tp 2", "--pp 2"]:
            check_tuning(folder, losses, split, scratch / "saved")
            check_saved(scratch / "saved", model, tokeniser)


if __name__ == "__main__":
    main(*sys.argv[1:])
