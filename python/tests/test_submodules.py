"""A guest has the submodules that its script imported, however its code reaches them."""

import subprocess
import sys

SCRIPT = """
import email.mime.text
import urllib.request
import wsgiref.headers
import xml.etree.ElementTree
import xml.sax.handler
from html import parser
import html

import alongside

PACKAGES = {"mail": email}


class Guest(xml.sax.handler.ContentHandler):
    def names(self):
        own, trees = urllib, xml.etree
        found = [own.request, trees.ElementTree, PACKAGES["mail"].mime.text, vars(html)["parser"]]
        return [module.__name__ for module in found]

    def call(self, function):
        return function()


def sent():
    return getattr(wsgiref, "headers").__name__


with alongside.Cluster.local(devices=1) as cluster:
    guest = cluster.load(Guest)().on(cluster.devices[0])
    assert guest.names() == Guest().names()
    assert guest.call(sent) == sent()
"""


def test_a_package_that_is_used_as_a_value_or_in_a_class_statement_has_its_submodules(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True)
