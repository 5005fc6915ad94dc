"""Write python.md, beside this file, from the docstrings of the public names."""

import inspect
import re
import textwrap
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

import mintorus
from mintorus.sklearn import TorusRegressor

PAGE = Path(__file__).with_name("python.md")
PUBLIC = {name: getattr(mintorus, name) for name in mintorus.__all__}
PUBLIC["sklearn.TorusRegressor"] = TorusRegressor
# Members of public classes that serve the package's other layers, and not its users.
INTERNAL = """
    amplitudes angle_names apply arguments at at_angles at_sites boxes chain column combination
    count describe deviation diagonal each enclosing_ellipsoid ends error_bars gauge_terms given
    given_gaussian least_degree linear miss_slope modes name_rows norm_terms operator parts
    per_input per_radian periods_of prior proportions remark require_plain require_unwound resized
    rows set_fit_request set_predict_request set_score_request setting shape smoothness
    sobolev_order sources space standardized tail_radius taper to_json trace translates uncertainty
    variances variances_in waves with_sigma with_values wound
    Activation.__call__ DeepNetwork.from_dict Estimate.of ModelClass.of ModelClass.to_dict
    Observations.check Observations.from_dict Observations.to_dict TrigVariable.nodes
"""
LISTS = {"Parameters", "Attributes", "Returns", "Raises", "Warns"}


def members(owner):
    """The methods and properties of a class that are for users, by name."""
    bases = owner.__mro__ if inspect.isclass(owner) else ()
    found = {}
    for base in reversed(bases):
        if base.__module__.startswith("mintorus"):
            found |= vars(base)
    prefixes = ["", *(f"{base.__name__}." for base in bases)]
    return {
        name: getattr(owner, name)
        for name, member in sorted(found.items())
        if (name == "__call__" or not name.startswith("_"))
        and not any(prefix + name in INTERNAL.split() for prefix in prefixes)
        and (inspect.isroutine(member) or isinstance(member, property | cached_property))
    }


def signature(item):
    """The parameters without their annotations, or None if users do not call `item`.

    A class that lists Attributes in place of Parameters is a result, which the package makes.
    """
    is_result = inspect.isclass(item) and sections(item).keys() & LISTS == {"Attributes"}
    if is_result or not callable(item) or Exception in getattr(item, "__mro__", ()):
        return None
    given = inspect.signature(item).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in given if p.name != "self"])


def sections(item):
    """A NumPy docstring's sections by title. The opening text has the title ""."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item) or "", flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def entries(section):
    """The heading and the text of each entry in a section such as Parameters."""
    return re.findall(r"^(\S.*)((?:\n+ .*)*)", section, flags=re.MULTILINE)


def prose(text):
    """Text whose stars, as in W*, are not taken for emphasis. Code is left alone."""
    return re.sub(r"(`+.*?`+|^    .*)|\*", lambda m: m[1] or r"\*", text, flags=re.MULTILINE)


def bullets(section):
    for heading, text in entries(section):
        name, _, kind = heading.partition(" : ")
        paragraph, _, rest = textwrap.dedent(text).strip().partition("\n\n")
        line = f"- `{name}`" + (f" ({kind})" if kind else "") + (": " if paragraph else "")
        yield prose(line + " ".join(paragraph.split()))
        if rest:
            yield textwrap.indent("\n".join(bullets(rest)), "  ")


def described(heading, name, item):
    yield heading
    if (parameters := signature(item)) is not None:
        yield f"`{name}{parameters}`"
    for title, text in sections(item).items():
        if title:
            yield f"**{title}**"
        if title == "Examples":
            yield f"```pycon\n{text}\n```"
        else:
            yield "\n".join(bullets(text)) if title in LISTS else prose(text)


def page():
    blocks, links, anchors, owners = [], [], Counter(), {}
    for name, item in PUBLIC.items():
        anchor = name.lower().replace(".", "")  # `Fit` and `fit` get #fit and #fit-1
        links.append(f"[{name}](#{anchor}{-anchors[anchor] or ''})")
        anchors[anchor] += 1
        blocks += described(f"## {name}", name, item)
        shared = defaultdict(list)
        for key, member in members(item).items():
            owner = owners.setdefault((key, inspect.getdoc(member)), name)
            if owner == name:
                blocks += described(f"### `{name}.{key}`", key, member)
            else:
                shared[owner].append(f"`{key}`")
        blocks += [f"As for `{owner}`: {', '.join(keys)}." for owner, keys in shared.items()]
    origin = "`python docs/reference/make_python.py` writes this page from the docstrings."
    return "\n\n".join(["# Python reference", origin, ", ".join(links), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
