import pytest

from memory_plugins.web._markdown import MAX_CHARS, render


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node.children)


def text_of(nodes):
    return "".join(node if isinstance(node, str) else text_of(node.children) for node in nodes)


def test_lists_code_and_tables_become_their_elements():
    nodes = render("3. **a**\n4. `b`\n\n```py\nx < y\n```\n\n| h |\n| --: |\n| c |")
    tags = " ".join(element.tag for element in elements(nodes))
    assert tags == "ol li strong li code pre code table thead tr th tbody tr td"
    assert (nodes[0].attributes, text_of([nodes[1]])) == ({"start": "3"}, "x < y")


@pytest.mark.parametrize(
    "text",
    [
        "[a](javascript:alert(1))",
        "[a](data:image/png;base64,AAAA)",
        "[a](/api/v1/export?user_id=jane)",
        "[a](//other.test)",
        '<a href="/" onclick="alert(1)">a</a>',
    ],
)
def test_only_a_web_or_mail_address_becomes_a_link(text):
    assert all("href" not in element.attributes for element in elements(render(text)))


def test_an_image_is_a_link_that_nothing_loads():
    _, link = elements(render("![A chart](https://other.test/a.png?memory=1)"))
    assert (link.tag, link.children) == ("a", ["A chart"])


@pytest.mark.parametrize(
    "text",
    ["*a " * 300 + "b* " * 300, "> " * 30 + "b", "- " * 30 + "b", "a" * (MAX_CHARS + 1)],
    ids=["emphasis", "quotations", "lists", "long"],
)
def test_a_text_too_deep_or_too_long_to_render_whole_is_left_plain(text):
    assert render(text) is None
