"""A guest that runs the code that it is sent."""

import textwrap

import numpy as np
import requests

PRELUDE = """
import errno, glob, hashlib, os, pathlib, shutil

def read(path):
    with open(path, "rb") as file:
        return file.read()

def write(path, data, mode="wb"):
    with open(path, mode) as file:
        file.write(data)

def error_of(function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
"""


class Shell:
    def __init__(self):
        self.names = {"np": np, "requests": requests}
        exec(PRELUDE, self.names)

    def run(self, code, **values):
        """Gives the value of the last line."""
        self.names.update(values)
        statements, _, last = textwrap.dedent(code).strip().rpartition("\n")
        exec(statements, self.names)
        return eval(last, self.names)
