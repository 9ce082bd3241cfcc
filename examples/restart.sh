#!/usr/bin/env bash
# Trains until the run is done. After each failure it resumes on the hosts that still answer.
#   restart.sh "HOST HOST ..." CONFIG [KEY=VALUE ...]
# Start it on the first host, which has the data and the checkpoints.
set -u
trap "exit 130" INT
read -ra hosts <<<"$1"
shift
read -ra launch <<<"${GRAFT_LAUNCH:-mpirun --map-by node --bind-to none}"
read -ra probe <<<"${GRAFT_PROBE:-ssh -o BatchMode=yes -o ConnectTimeout=5}"

for _ in {1..10}; do
  alive=${hosts[0]}
  for host in "${hosts[@]:1}"; do
    "${probe[@]}" "$host" true && alive+=,$host
  done
  "${launch[@]}" --host "$alive" graft train "$@" cluster=measure plan.path= train.resume=true
  status=$?
  # Done, or bad input, which another try would not mend.
  [[ $status == 0 || $status == 2 ]] && break
done
exit "$status"
