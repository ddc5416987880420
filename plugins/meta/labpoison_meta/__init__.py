"""Label attacks that differentiate through the victim's training."""

from labpoison_core import Attack, hookimpl
from labpoison_meta.attacks import MetaBin


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [MetaBin]
