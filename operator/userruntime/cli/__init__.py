"""`kubectl userruntime`.

Each package declares its commands in `commands.py`, and imports the rest only to run one, so that
help and completion stay quick.
"""
