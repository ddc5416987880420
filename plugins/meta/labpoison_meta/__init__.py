"""Label attacks that differentiate through the victim's training."""

from labpoison_core import Attack, hookimpl
from labpoison_meta.attacks import Meta, MetaBin, MetaExpanded, MetaFix


@hookimpl
def labpoison_attacks() -> list[type[Attack]]:
    return [Meta, MetaFix, MetaBin, MetaExpanded]
