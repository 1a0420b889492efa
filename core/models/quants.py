"""Finding a quantisation among a repository's files."""

import re
from collections.abc import Sequence

from pegboard.core.errors import ModelError
from pegboard.core.models.registry import Source

_PART = re.compile(r"-\d{5}-of-\d{5}$")
_QUANT = re.compile(r"(?<![a-z0-9])(?:[it]?q\d(?:_[a-z0-9]+)*|b?f16|f32|mxfp4)(?![a-z0-9])")


def file_of_quant(files: Sequence[str], source: Source) -> str:
    """`source.quant` may also be a file's whole name."""
    names = {file: file.lower().rpartition("/")[2] for file in files}
    stems = {
        file: name.removesuffix(".gguf")
        for file, name in names.items()
        if name.endswith(".gguf") and "mmproj" not in name  # that is a model's eyes, not a model
    }
    if not stems:
        raise ModelError(f"{source.repository} has no GGUF file.", "Look for one whose name ends in -GGUF.")
    # Q4_K is not Q4_K_M, and F16 is not BF16.
    wanted = re.compile(rf"(?<![a-z0-9]){re.escape(source.quant.lower().removesuffix('.gguf'))}(?!\w)")
    matching = [file for file, stem in stems.items() if wanted.search(stem)]
    if whole := [file for file in matching if not _PART.search(stems[file])]:
        return min(whole, key=lambda file: (len(file), file))  # the plain one, before its variants
    if matching:
        raise ModelError(
            f"{source.quant} of {source.repository} is split into several files.",
            "Choose a smaller quant, or download the parts yourself and give the first one's path.",
        )
    quants = {(_QUANT.findall(stem) or [stem])[-1].upper() for stem in stems.values()}
    raise ModelError(
        f"{source.repository} has no {source.quant} file.", f"It has: {', '.join(sorted(quants)[:40])}."
    )
