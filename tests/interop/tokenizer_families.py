"""Small tokenizers with the settings of each family, and texts to try them on."""

import json
import random
import sysconfig
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

END = "<|endoftext|>"
ENDINGS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
BLANKS = r"|\s*[\r\n]+|\s+(?!\S)|\s+"
BEFORE = r"[^\r\n\p{L}\p{N}]?"
CAPITAL, SMALL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LLAMA3 = ENDINGS + "|" + BEFORE + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*" + BLANKS
O200K = (
    f"{BEFORE}{CAPITAL}*{SMALL}+{ENDINGS}?|{BEFORE}{CAPITAL}+{SMALL}*{ENDINGS}?"
    + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*"
    + BLANKS
)
EXPRESSIONS = {
    "llama3": [LLAMA3],
    "qwen": [LLAMA3.replace("{1,3}", "")],
    "qwen3.5": [
        f"{ENDINGS}|{BEFORE}" + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*" + BLANKS
    ],
    "o200k": [O200K],
    "nemotron": [O200K.replace(ENDINGS + "?", "").replace("{1,3}", "")],
    "deepseek": [
        r"\p{N}{1,3}",
        "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
        r"| ?[\p{P}\p{S}]+[\r\n]*" + BLANKS,
    ],
    # Intersections, a script, nested brackets, and what Oniguruma reads otherwise than PCRE2.
    "kimi": [
        r"[\p{Han}]+|[\p{Lu}\p{Lo}&&[^\p{Han}]]*[\p{Ll}\p{M}]+|\p{N}{1,2}+|^\h|\w\W$" + BLANKS
    ],
    "bloom": [" ?[^(\\s|[.,!?\u2026\u3002])]+"],
}
PARTS = [
    *["the", " the", "ing", "King", " weft", "a", "e", "HTTPServer", "x_y", "42", "7", "2026"],
    *["'s", "'LL", "'\u017f", "'re", "'", " do not", "n't", "/", "\n/", "(", "));", "-", ",", "."],
    *[
        " ",
        " ",
        " ",
        "  ",
        "     ",
        "\n",
        "\n",
        "\r\n",
        "\t",
        "!",
        "...",
        "<|",
        END,
        "<mask>",
        "<w>",
    ],
]
RARE_PARTS = [
    *["\u00a0", "\u180e", "\u2028", "\x85", "\x1c", "\0", "\u2581", "\u3000", "\u200b", "\ufffd"],
    *[
        "é",
        "\u0301",
        "\u0323",
        "\u07fd",
        "\u0958",
        "\u212b",
        "½",
        "٣",
        "İ",
        "ΣΟΦΟΣ",
        "ﬁ",
        "Ａ",
        "ｶﾞ",
    ],
    *[
        "語",
        "。",
        "한",
        "\u1112",
        "\u1161",
        "\u11ab",
        "\u11a7",
        "слово",
        "かな",
        "العربية",
        "हिन्दी",
    ],
    *["ภาษา", "עִבְרִית", "😀", "👩‍👩‍👧", "🇳🇴", "\u200d", "\ufeff", "\u0600", "\U000105c0"],
]


def mixed_texts(count, seed):
    """Half are ASCII, of which long runs take another path."""
    dice = random.Random(seed)
    parts = [PARTS, PARTS + RARE_PARTS]
    return ["".join(dice.choices(parts[n % 2], k=dice.randrange(1, 90))) for n in range(count)]


def code():
    library = Path(sysconfig.get_path("stdlib"))
    return [(library / name).read_text() for name in ("textwrap.py", "json/decoder.py")]


def every_character(step):
    """In places where its class, its combining class and its parts each change the ids."""
    planes = (*range(0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE0200))
    # Ideographs and syllables are all alike.
    codes = [c for c in planes if not (0x3400 < c < 0x9FFF or c > 0x20000) or c % step == 0]
    texts = [f"a{chr(code)}\u0334 1{chr(code)}'s{chr(code)} " for code in codes]
    return ["".join(texts[start : start + 100]) for start in range(0, len(texts), 100)]


def train(tokenizer, trainer_class, specials=(), **options):
    trainer = trainer_class(special_tokens=[*specials], show_progress=False, **options)
    # Without the last parts, so that some characters stay unknown.
    texts = [text for text in mixed_texts(1500, 0) if not set(text) & set("😀ภ語")]
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def edited(tokenizer, edit):
    saved = json.loads(tokenizer.to_str())
    edit(saved["model"])
    return Tokenizer.from_str(json.dumps(saved))


def template(tokenizer, single):
    names = [name for name in single.split() if name != "$A"]
    tokenizer.add_special_tokens(names)
    specials = [(name, tokenizer.token_to_id(name)) for name in names]
    return processors.TemplateProcessing(single=single, special_tokens=specials)


def byte_level(steps, normalizer=None, **model):
    tokenizer = Tokenizer(models.BPE(**model))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = sorted(pre.ByteLevel.alphabet())
    train(tokenizer, trainers.BpeTrainer, vocab_size=1500, initial_alphabet=alphabet)

    # Merges across the ends of pieces, so that ending one in the wrong place shows in the ids.
    def add_merges(saved):
        for pair in [[first, byte] for first in "a1s'e7KĠĊ!/." for byte in alphabet]:
            if "".join(pair) not in saved["vocab"]:
                saved["vocab"]["".join(pair)] = len(saved["vocab"])
                saved["merges"].append(pair)
        saved["vocab"].setdefault("KingKingKing", len(saved["vocab"]))  # which no merge reaches

    return edited(tokenizer, add_merges)


def with_expressions(family):
    steps = [pre.Split(Regex(one), "isolated") for one in EXPRESSIONS[family]]
    steps.append(pre.ByteLevel(add_prefix_space=False, use_regex=False))
    normalizer = norm.NFC() if family.startswith("qwen") else None
    tokenizer = byte_level(steps, normalizer, ignore_merges=family in ("llama3", "o200k"))
    if family == "llama3":
        begin = template(tokenizer, "<|begin|> $A")
        tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), begin])
    return tokenizer


def gpt_neox():
    tokenizer = byte_level([pre.ByteLevel(add_prefix_space=False)], norm.NFC())
    tokenizer.add_tokens([AddedToken(" " * count, normalized=True) for count in range(2, 25)])
    return tokenizer


def falcon():
    steps = [pre.Punctuation("contiguous"), pre.ByteLevel(add_prefix_space=True), pre.Digits()]
    return byte_level([*steps, pre.Split(Regex("[0-9][0-9][0-9]"), "isolated")], norm.NFKC())


def sentencepiece_bpe(family):
    unknown = {"unk_token": "<unk>", "fuse_unk": family != "gemma", "byte_fallback": True}
    tokenizer = Tokenizer(models.BPE(**unknown))
    tokenizer.pre_tokenizer = pre.Metaspace()
    train(tokenizer, trainers.BpeTrainer, ["<unk>"], vocab_size=900)

    def add_bytes(saved):
        for byte in range(256 if family != "gemma" else 0xF0):
            saved["vocab"][f"<0x{byte:02X}>"] = len(saved["vocab"])
        for pair in [["▁", "▁"], ["▁▁", "▁▁"], *([[",", "▁the"]] if family == "gemma" else [])]:
            saved["vocab"].setdefault("".join(pair), len(saved["vocab"]))
            saved["merges"].append(pair)

    tokenizer = edited(tokenizer, add_bytes)
    spaces = norm.Replace(" ", "▁")
    tokenizer.normalizer, tokenizer.pre_tokenizer = {
        "llama2": (norm.Sequence([norm.Prepend("▁"), spaces]), None),
        "mistral": (None, pre.Metaspace(prepend_scheme="first", split=False)),
        "gemma": (spaces, pre.Split(" ", "merged_with_previous")),
    }[family]
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
    return tokenizer


def albert():
    tokenizer = Tokenizer(models.Unigram())
    steps = [norm.Nmt(), norm.NFKD(), norm.StripAccents(), norm.Lowercase(), norm.Strip()]
    tokenizer.normalizer = norm.Sequence([*steps, norm.Replace(Regex(" {2,}"), " ")])
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first")
    tokenizer.decoder = decoders.Metaspace()
    train(tokenizer, trainers.UnigramTrainer, ["<unk>"], vocab_size=400, unk_token="<unk>")

    def add_bytes(saved):
        saved["vocab"] += [[f"<0x{byte:02X}>", 0.0] for byte in range(0xF0)]
        saved["byte_fallback"] = True

    return edited(tokenizer, add_bytes)


def cased_bert():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=12))
    tokenizer.normalizer = norm.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    train(tokenizer, trainers.WordPieceTrainer, ["[UNK]", "[CLS]", "[SEP]"], vocab_size=600)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return tokenizer


def with_affixes():
    affixes = {"end_of_word_suffix": "</w>", "continuing_subword_prefix": "##"}
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", **affixes))
    tokenizer.normalizer = norm.NFD()
    tokenizer.pre_tokenizer = pre.Whitespace()
    tokenizer.decoder = decoders.BPEDecoder()
    return train(tokenizer, trainers.BpeTrainer, ["<unk>"], vocab_size=900, **affixes)


def word_level():
    tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre.Sequence(
        [
            pre.CharDelimiterSplit("\n"),
            pre.Split(Regex(r"[^ ]{1,4}"), "merged_with_next", invert=True),
            pre.Split("e", "merged_with_previous"),
            pre.Split(Regex(r"\p{P}*"), "contiguous"),
            pre.Digits(individual_digits=True),
        ]
    )
    return train(tokenizer, trainers.WordLevelTrainer, ["<unk>"], vocab_size=3000)


def trained(family):
    if family in EXPRESSIONS:
        tokenizer = with_expressions(family)
    elif family in ("llama2", "mistral", "gemma"):
        tokenizer = sentencepiece_bpe(family)
    else:
        tokenizer = OTHERS[family]()
    tokenizer.add_special_tokens([END])
    if family not in ("gpt_neox", "qwen"):
        strips = AddedToken("<mask>", lstrip=True, rstrip=True, normalized=False)
        tokenizer.add_tokens([strips, AddedToken("<w>", single_word=True, normalized=True)])
    return tokenizer


OTHERS = {
    one.__name__: one for one in (gpt_neox, falcon, albert, cased_bert, with_affixes, word_level)
}
FAMILIES = [*EXPRESSIONS, "llama2", "mistral", "gemma", *OTHERS]
