"""What each text of a report holds. Redaction and `symbolize` go by these types, so a new field needs no rule."""

from typing import Annotated

from msgspec import Meta

Host = Annotated[str, Meta(title="host")]
DataFile = Annotated[str, Meta(title="data file")]  # one that the job read or wrote
CodeFile = Annotated[str, Meta(title="code file")]  # a source file, a program or a library
Code = Annotated[str, Meta(title="code")]  # a function, or a place such as `solve.f90:120-188`
ChosenName = Annotated[
    str, Meta(title="chosen name")
]  # made up as the program runs, perhaps from its arguments
Quoted = Annotated[str, Meta(title="quoted")]  # an error, a path or an argument: it can hold anything
# Only report/wording/ writes these, from the data beside them. Older run folders have the words without the data.
Sentence = Annotated[str, Meta(title="sentence")]
Ranks = Annotated[str, Meta(title="ranks")]  # such as `0-3,7`


class SiteId(int):
    """It has 63 bits, more than many readers of JSON keep of a number, so the files have it as text."""

    __slots__ = ()
