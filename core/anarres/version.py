"""The distribution's version, where reading it costs no import."""

__version__ = "0.1.0"
