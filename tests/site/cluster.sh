# shellcheck shell=bash disable=SC2154
# A real Slurm of two nodes, each with 16 CPUs and 4 make-believe GPUs, all on this machine. Source
# this after common.sh, in network and mount namespaces of its own.

daemons=()

# wait_for SECONDS COMMAND...: returns whether the command succeeded in time.
wait_for() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

has_no_jobs() {
  [[ -z $(squeue --noheader 2>/dev/null) ]]
}

has_idle_nodes() {
  [[ $(sinfo --noheader --states=idle --format=%D 2>/dev/null) == 2 ]]
}

stop_cluster() {
  local status=$?
  ((status == 0)) || tail -n 30 "$scratch"/*.log "$scratch"/*/*.out || true
  if ((${#daemons[@]} > 0)); then
    timeout 10 scancel --full --signal=KILL --partition=main 2>/dev/null && wait_for 20 has_no_jobs
    kill "${daemons[@]}" 2>/dev/null
    wait
  fi || true
  umount --quiet --lazy "$scratch/shared" || true
  rm -rf "$scratch"
  exit "$status"
}

write_cluster_files() {
  local host node
  host=$(hostname -s)
  for node in a b; do mkdir -p "spool/$node" "local/$node"; done
  mkdir shared state
  { cat /etc/hosts && echo 127.0.0.1 a b; } >hosts
  printf 'Name=gpu File=/dev/%s\n' null zero full random >gres.conf
  cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
NodeName=a NodeAddr=127.0.0.1 Port=7001 CPUs=16 Gres=gpu:4
NodeName=b NodeAddr=127.0.0.1 Port=7002 CPUs=16 Gres=gpu:4
PartitionName=main Nodes=a,b Default=YES
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
# As many sites have it.
KillOnBadExit=1
# A requeued job waits until its credential has expired.
AuthInfo=socket=$scratch/munge,cred_expire=5
SchedulerParameters=sched_interval=1,batch_sched_delay=0
StateSaveLocation=$scratch/state
SlurmctldPidFile=$scratch/controller.pid
SlurmdPidFile=$scratch/%n.pid
SlurmdSpoolDir=$scratch/spool/%n
TmpFS=$scratch/local/%n
END
}

start_daemon() {
  "${@:2}" >"$1.log" 2>&1 &
  daemons+=($!)
}

# With its own host name and shared memory, by which an MPI tells nodes and jobs apart.
start_node() {
  start_daemon "$1" unshare --uts --mount --ipc \
    sh -c "hostname $1 && mount -t tmpfs none /dev/shm && exec slurmd -D -N $1"
}

# As a power cut would: all of its processes go, and with them its /dev/shm.
lose_node_b() {
  local processes
  mapfile -t processes < <(pgrep --ns "${daemons[-1]}" --nslist uts)
  disown "${daemons[-1]}"
  unset 'daemons[-1]'
  kill -KILL "${processes[@]}"
}

start_cluster() {
  trap stop_cluster EXIT
  # Nothing of a surrounding job may reach this cluster, nor the other way round.
  unset "${!SLURM_@}" "${!SBATCH_@}" "${!SRUN_@}"
  export SLURM_CONF=$scratch/slurm.conf OMPI_MCA_btl=self,vader,tcp OMPI_MCA_btl_tcp_if_include=lo
  ip link set lo up
  ip address add 127.0.0.2/8 dev lo # getaddrinfo wants an address besides 127.0.0.1
  chmod 755 .
  write_cluster_files
  mount --bind hosts /etc/hosts
  export TMPDIR=$scratch/shared # in memory, since the suites sync thousands of files
  mount -t tmpfs none "$TMPDIR"
  mungekey --create --keyfile="$scratch/key"
  start_daemon munge munged --foreground --socket="$scratch/munge" --key-file="$scratch/key" \
    --pid-file="$scratch/munge.pid" --seed-file="$scratch/seed" --origin=127.0.0.1
  wait_for 20 test -S munge || skip "munge did not start"
  start_daemon controller slurmctld -D -c
  start_node a
  start_node b
  wait_for 60 has_idle_nodes || skip "Slurm did not start"
  mpi_type=$(setting WEFT_SLURM_MPI_TYPE)
  [[ $(srun --mpi=list 2>&1) == *"$mpi_type"* ]] || skip "this Slurm has no --mpi=$mpi_type"
}
