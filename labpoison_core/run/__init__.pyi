from .folder import RunFolder as RunFolder
from .isolation import isolated as isolated
from .timing import Estimate as Estimate
