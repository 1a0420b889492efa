import llama_cpp
import numpy as np
import pytest

from support import llama_source, tiny_models


def logits(model, tokens):
    model.reset()
    model.eval(tokens)
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(model.ctx, -1), (model.n_vocab(),)).copy()


@pytest.mark.parametrize("build", [tiny_models.hybrid_model, tiny_models.transformer_model])
def test_logits_depend_on_early_tokens_and_their_order(build):
    model = llama_cpp.Llama(str(build()), n_ctx=256, n_threads=1, n_threads_batch=1, verbose=False)
    first, second, *rest = model.tokenize(b"Every tool hangs on the board, and few are needed. " * 3)
    usual = logits(model, [first, second, *rest])
    assert np.array_equal(usual, logits(model, [first, second, *rest]))
    assert np.abs(usual - logits(model, [first + 1, second, *rest])).max() > 0.1
    assert np.abs(usual - logits(model, [second, first, *rest])).max() > 0.1
    assert llama_cpp.llama_model_is_hybrid(model.model) == (build is tiny_models.hybrid_model)


def test_a_model_carries_its_template_and_the_real_vocabulary():
    model = llama_cpp.Llama(str(tiny_models.hybrid_model()), vocab_only=True, verbose=False)
    assert model.metadata["tokenizer.chat_template"] == llama_source.template("Qwen3.5-4B.jinja")
    assert len(model.tokenize(b"<|im_start|>user<|im_end|>", special=True)) == 3
