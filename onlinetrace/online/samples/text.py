"""The libraries' functions that turn numbers into text, or text into numbers. That is part of input and output."""

import re
from os.path import basename

from onlinetrace.online.samples.functions import KnownFunction

_NATIVE = re.compile(
    r"(_IO_|__isoc\d+_|__)?(v?(f|s|sn|d|as)?(printf|scanf)|strto(d|f|ld)|f?put[sc]|fgets|getline|getdelim)(_\w+)?"
    r"|_gfortran_(st_(read|write)|transfer_)\w*|for_(read|write)_\w+|_FortranAio\w+"
    r"|std::(basic_)?[io]stream\b.*|std::num_(put|get)\b.*|std::(to_chars|from_chars|__ostream_insert|getline)\b.*"
    r"|fmt::.*|PyOS_(double_to_string|string_to_double)|_Py_dg_\w+|_PyFloat_FormatAdvancedWriter"
)
_PYTHON = re.compile(r"(.*\.)?(savetxt|loadtxt|genfromtxt|array2string|(to|read)_(csv|json)|read_table)")
_PYTHON_FILES = re.compile(r".*/(json|yaml|tomllib)/\w+\.py|.*/csv\.py")
_EXTENSIONS = ("_csv.", "_json.")


def handles_text(function: KnownFunction) -> bool:
    if function.is_own:
        return False
    if function.is_python:
        is_loading = function.name.startswith("<module")
        return not is_loading and bool(
            _PYTHON.fullmatch(function.name) or _PYTHON_FILES.fullmatch(function.path)
        )
    return bool(_NATIVE.fullmatch(function.name)) or basename(function.path).startswith(_EXTENSIONS)
