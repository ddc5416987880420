from .listing import list_plugins as list_plugins
from .method import Method as Method
from .plugins import plugin_manager as plugin_manager
from .settings import Settings as Settings
from .state import one_core as one_core
from .state import seeded as seeded
from .values import Choice as Choice
