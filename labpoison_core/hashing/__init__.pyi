from .keys import digest as digest
