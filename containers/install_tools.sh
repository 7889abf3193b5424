#!/usr/bin/env bash
# Installs whichever of the named tools are missing, as root on Debian or Ubuntu.
# usage: install_tools.sh slurm | install_tools.sh images FOLDER
set -euo pipefail

debian_packages() {
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>&1 | sort -u) != installed ]]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    fi
}

if ((EUID)); then
    echo "This target installs packages and switches users. Run it as root." >&2
    exit 1
fi
if [[ $1 == slurm ]]; then
    debian_packages slurmctld slurmd slurm-client munge
    exit
fi
debian_packages buildah podman runc mmdebstrap debian-archive-keyring uidmap fakeroot
if ! command -v apptainer >/dev/null; then
    if ! command -v micromamba >/dev/null; then
        echo "Install Apptainer, or micromamba so that it can come from conda-forge." >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$2/apptainer" --channel conda-forge 'apptainer>=1.3'
fi
