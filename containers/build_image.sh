#!/usr/bin/env bash
# Builds an image as root, with no Docker engine. The Makefile calls it.
# usage: build_image.sh base|docker|singularity FOLDER
# BASE names an image to pull. Without it, the base is made from Debian's packages.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$2
base=localhost/boldsift-base
# A host behind a proxy trusts certificates that the base does not know.
certificates=/etc/ssl/certs/ca-certificates.crt
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

build_base() {
    if [[ ${BASE:-} ]]; then
        podman pull --quiet "$BASE"
        podman tag "$BASE" $base
    else
        mmdebstrap --quiet --variant=minbase --include=ca-certificates,python3,python3-venv \
            bookworm "$scratch/root.tar"
        podman import --quiet --change ENV=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
            "$scratch/root.tar" $base
    fi
    podman save --quiet --output "$scratch/base.tar" $base
    install -m 644 "$scratch/base.tar" "$folder/base.tar"
}

build_docker() {
    podman load --quiet --input "$folder/base.tar"
    printf '[global]\ncert = /run/host.crt\n' >"$scratch/pip.conf"
    buildah bud --pull-never --isolation chroot --network host --format docker \
        --volume $certificates:/run/host.crt:ro --volume "$scratch/pip.conf:/etc/pip.conf:ro" \
        --build-arg BASE=$base \
        --build-arg "TEMPLATES=${TEMPLATES:-}" --build-arg "ATLASES=${ATLASES:-}" \
        --build-arg "VERSION=$(sed -n 's/^__version__ = "\(.*\)"/\1/p' boldsift/__init__.py)" \
        --build-arg "REVISION=$(git rev-parse HEAD 2>/dev/null)" \
        --iidfile "$folder/docker.id" --tag localhost/boldsift .
}

# As on a cluster, the builder is an ordinary user. It gets a copy that it can read.
build_singularity() {
    mkdir "$scratch/source" "$scratch/tmp"
    sed -n 's/^!//p' .dockerignore | xargs cp -RL -t "$scratch/source" singularity.def
    chown -R 65534:65534 "$scratch"
    cd "$scratch/source"
    setpriv --reuid=65534 --regid=65534 --clear-groups env -i PATH="$PATH" HOME="$scratch" \
        APPTAINER_TMPDIR="$scratch/tmp" APPTAINER_CONFIGDIR="$scratch/config" \
        APPTAINER_CACHEDIR="$scratch/cache" APPTAINERENV_PIP_CERT=$certificates \
        apptainer build --bind $certificates:$certificates:ro \
        --build-arg BOOTSTRAP=docker-archive --build-arg "BASE=$folder/base.tar" \
        ${TEMPLATES:+--build-arg "TEMPLATES=$TEMPLATES"} ${ATLASES:+--build-arg "ATLASES=$ATLASES"} \
        "$scratch/boldsift.sif" singularity.def
    install -m 755 "$scratch/boldsift.sif" "$folder/boldsift.sif"
}

case $1 in
base) build_base ;;
docker) build_docker ;;
singularity) build_singularity ;;
*) exit 64 ;;
esac
