"""Walking grammars without a model."""

import random

from llguidance import LLMatcher, LLTokenizer

from pegboard.core.formats.reply import reply_grammar

_BYTES = LLTokenizer("byte")
_ENDINGS = (b'"', b"]", b"}", b")", b", ", b"\n</parameter>\n", b"</param>", b"]]>", b"</function>")


def reply_matcher(syntax, schemas, prose=False, **options):
    grammar = reply_grammar(syntax, {}, schemas, prose=prose, **options)
    matcher = LLMatcher(_BYTES, grammar, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher


def admits(matcher, text):
    matcher = matcher.deep_copy()
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


def random_walk(matcher, seed, longest=20_000):
    """Text that the grammar admits, chosen a byte at a time and inclined to close what it opens."""
    matcher, chance, text = matcher.deep_copy(), random.Random(seed), b""
    while not matcher.is_stopped() and not (matcher.is_accepting() and chance.random() < 0.5):
        assert len(text) < longest, text[-200:]
        step = matcher.compute_ff_bytes()
        if not step and chance.random() < 0.3:
            fitting = [end for end in _ENDINGS if matcher.validate_tokens(list(end)) == len(end)]
            step = chance.choice(fitting or [b""])
        if not step:
            allowed = [byte for byte, bias in enumerate(matcher.compute_logit_bias()[:255]) if bias]
            if not allowed:
                break
            plain = [byte for byte in allowed if 32 <= byte < 127]
            step = bytes([chance.choice(plain if plain and chance.random() < 0.9 else allowed)])
        matcher.consume_tokens(list(step))
        text += step
    assert matcher.is_accepting(), (matcher.get_error(), text[-200:])
    return text.decode()
