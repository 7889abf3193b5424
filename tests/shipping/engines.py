"""Commands that run each image at its most shut: read-only, offline, homeless, as a stranger."""

import os
from pathlib import Path

USER = 1235


def images():
    """The folder that the Makefile builds into."""
    return Path(os.environ.get("BOLDSIFT_IMAGES", "/var/tmp/boldsift-images"))


def docker_image():
    return (images() / "docker.id").read_text().strip()


def podman(*options):
    # Podman's default limits and runtime ask for more than a nested container may have.
    limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]
    start = ["podman", "--runtime=runc", "run", "--rm", "--pull=never", "--network=none"]
    return [*start, *limits, *options, docker_image()]


def docker_command(bids_dir, output_dir, variables):
    """As with Docker's --read-only, not even /tmp can be written."""
    os.chown(output_dir, USER, USER)
    return podman(
        *("--read-only", "--read-only-tmpfs=false", f"--user={USER}:{USER}", "--passwd=false"),
        *(f"--volume={bids_dir}:/data:ro", f"--volume={output_dir}:/out"),
        *(f"--env={name}={value}" for name, value in variables.items()),
    )


def singularity_command(bids_dir, output_dir, variables):
    """Where an ordinary user may not mount the image, --unsquash unpacks it."""
    os.chown(output_dir, 65534, 65534)
    return [
        *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"),
        *("env", "-i", f"PATH={os.environ['PATH']}", f"APPTAINER_CONFIGDIR={output_dir}/logs"),
        *("apptainer", "--quiet", "run", "--unsquash", "--containall", "--no-home"),
        *("--net", "--network=none", f"--bind={bids_dir}:/data:ro,{output_dir}:/out"),
        *(f"--env={name}={value}" for name, value in variables.items()),
        str(images() / "boldsift.sif"),
    ]


ENGINES = {"docker": docker_command, "singularity": singularity_command}
