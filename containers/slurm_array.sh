#!/usr/bin/env bash
# Submits a study to Slurm: an array task for each participant, then one group job.
set -euo pipefail
shopt -s nullglob

usage() {
    cat <<'END'
usage: slurm_array.sh BIDS_DIR OUTPUT_DIR [participant options] [-- group options]

Environment:
  BOLDSIFT_IMAGE   a .sif file to run (default: the boldsift on the PATH)
  PARTICIPANTS     labels, separated by spaces (default: every sub-* folder)
  PARTICIPANT_JOB  sbatch options (default: --cpus-per-task=2 --mem=8G --time=2:00:00)
  GROUP_JOB        sbatch options (default: --cpus-per-task=8 --mem=16G --time=4:00:00)
  ARRAY_SIZE       the most tasks in one array (default: 1000)
END
}

fail() {
    echo "slurm_array.sh: $2" >&2
    exit "$1"
}

run_boldsift() {
    if [[ ${BOLDSIFT_IMAGE:-} ]]; then
        # Not --cleanenv: boldsift reads the job's CPUs and memory from Slurm's variables.
        "$(command -v apptainer || echo singularity)" run --bind "$bids:$bids:ro" \
            --bind "$output" "$BOLDSIFT_IMAGE" "$bids" "$output" "$@"
    else
        boldsift "$bids" "$output" "$@"
    fi
}

participant_task() {
    local label
    label=$(sed -n "$(($1 + SLURM_ARRAY_TASK_ID))p" "$logs/participants.txt")
    echo "sub-$label"
    run_boldsift participant --participant-label "$label" "${@:2}"
    touch "$logs/sub-$label.done"
}

group_job() {
    local label
    while read -r label; do
        [[ -e $logs/sub-$label.done ]] || echo "$label"
    done <"$logs/participants.txt" >"$logs/missing.txt"
    if [[ -s $logs/missing.txt ]]; then
        echo "Failed, cancelled or out of time: $(sed 's/^/sub-/' "$logs/missing.txt" | xargs)"
    fi
    run_boldsift group "$@"
}

list_participants() {
    local labels folder
    read -r -d '' -a labels <<<"${PARTICIPANTS:-}" || true
    if [[ -z ${PARTICIPANTS+given} ]]; then
        for folder in "$bids"/sub-*/; do labels+=("$(basename "$folder")"); done
    fi
    ((${#labels[@]})) && printf '%s\n' "${labels[@]#sub-}" | sort -u
}

submit() {
    local options=() people count offset size=${ARRAY_SIZE:-1000} arrays="" each group id
    [[ -d $1 ]] || fail 66 "$1 is not a folder."
    bids=$(realpath "$1") output=$(realpath -m "$2")
    shift 2
    while (($#)) && [[ $1 != -- ]]; do
        [[ $1 != --participant[-_]label* ]] || fail 64 "Choose participants with PARTICIPANTS."
        options+=("$1")
        shift
    done
    shift $(($# > 0))
    if [[ $output/ == "$bids"/* && $output != "$bids"/derivatives/* ]]; then
        fail 64 "$output is inside the input. Choose a folder outside it, or in its derivatives."
    fi
    if [[ ${BOLDSIFT_IMAGE:-} ]]; then
        [[ -e $BOLDSIFT_IMAGE ]] || fail 66 "BOLDSIFT_IMAGE names no file: $BOLDSIFT_IMAGE"
    else
        command -v boldsift >/dev/null || fail 64 "Set BOLDSIFT_IMAGE, or put boldsift on the PATH."
    fi
    people=$(list_participants) || fail 18 "There is no participant to submit in $bids."
    mkdir -p "$output/logs" || fail 73 "Cannot write $output."
    logs=$(mktemp -d "$output/logs/slurm-$(date +%Y%m%d-%H%M%S)-XXX")
    chmod "$(umask -S)" "$logs"
    echo "$people" >"$logs/participants.txt"
    count=$(wc -l <<<"$people")

    read -r -a each <<<"${PARTICIPANT_JOB:---cpus-per-task=2 --mem=8G --time=2:00:00}"
    read -r -a group <<<"${GROUP_JOB:---cpus-per-task=8 --mem=16G --time=4:00:00}"
    for ((offset = 0; offset < count; offset += size)); do
        id=$(sbatch --parsable --export=ALL --job-name=boldsift-participant "${each[@]}" \
            --array="1-$((count - offset < size ? count - offset : size))" \
            --output="$logs/participant-%A_%a.log" \
            "$0" --in-job participant_task "$bids" "$output" "$logs" "$offset" "${options[@]}")
        arrays+=":${id%%;*}"
    done
    echo "Submitted $count participants as job${arrays//:/ }. Logs: $logs"
    # afterany, not afterok: one failed participant must not hold back the group for ever.
    id=$(sbatch --parsable --export=ALL --job-name=boldsift-group "${group[@]}" \
        --dependency="afterany$arrays" --output="$logs/group.log" \
        "$0" --in-job group_job "$bids" "$output" "$logs" "$@")
    echo "Submitted the group level as job ${id%%;*}"
}

if [[ ${1:-} == --in-job ]]; then
    bids=$3 output=$4 logs=$5
    if [[ $2 == group_job ]]; then group_job "${@:6}"; else participant_task "${@:6}"; fi
elif [[ ${1:-} == -h || ${1:-} == --help ]]; then
    usage
elif (($# < 2)); then
    usage >&2
    exit 64
else
    submit "$@"
fi
