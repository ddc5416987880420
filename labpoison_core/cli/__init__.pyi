from .shared import SeveralValues as SeveralValues
from .tables import describe_estimate as describe_estimate
from .tables import print_report as print_report
from .tables import print_table as print_table
from .tables import progress_bar as progress_bar
