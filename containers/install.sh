#!/bin/sh
# Installs the checkout that holds this script into /opt/boldsift. Both images are built by it.
# TEMPLATES and ATLASES name what to bake in from TemplateFlow, as --output-space and --atlas do.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
prefix=/opt/boldsift
python=$prefix/bin/python
umask 022

python3 -m venv $prefix
$python -m pip install --quiet --disable-pip-version-check --no-cache-dir --no-compile \
    --constraint "$checkout/constraints.txt" "$checkout"

# The dependencies' own test suites are never imported.
for package in matplotlib networkx nibabel nilearn nipype numba pandas scipy skimage sklearn; do
    find $prefix/lib/python3*/site-packages/$package -type d -name tests -prune -exec rm -r {} +
done

# Bytecode that is not tied to file times, which image formats round.
$python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash $prefix/lib

export TEMPLATEFLOW_HOME=$prefix/share/templateflow
mkdir -p $TEMPLATEFLOW_HOME
if [ -d "$checkout/containers/templateflow" ]; then
    cp -RL "$checkout/containers/templateflow/." $TEMPLATEFLOW_HOME
fi
$python "$checkout/containers/fetch_templates.py"
$python "$checkout/containers/compile_kernels.py"

cp "$checkout/containers/compile_stdlib.sh" $prefix/share
chmod -R a+rX $prefix
# Any user may download more, where the image is writable.
chmod -R a+w $TEMPLATEFLOW_HOME
