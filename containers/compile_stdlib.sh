#!/bin/sh
# Python's own images come without bytecode for the standard library, and a read-only container
# would compile it at every start.
set -eu
stdlib=$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
python3 -m compileall -q -x '/(tests?|site-packages)/' "$stdlib"
