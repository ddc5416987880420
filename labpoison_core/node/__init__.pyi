from .export import PoisonedLabels as PoisonedLabels
from .knowledge import attacker_view as attacker_view
from .pairs import Pair as Pair
from .splits import Split as Split
from .splits import draw_split as draw_split
from .steps import defender_view as defender_view
from .steps import score_on_test as score_on_test
