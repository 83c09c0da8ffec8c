"""Typeset equations as MathML, which browsers show with no script, font download or network."""

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml


def inline(writer, node):
    writer.body.append(tex2mathml(node.astext(), as_block=False))
    raise nodes.SkipNode


def display(writer, node):
    equation = tex2mathml(node.astext(), as_block=True)
    writer.body.append(f'<div style="overflow-x: auto; padding: 0.5em 0">{equation}</div>')
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (inline, None), (display, None))
