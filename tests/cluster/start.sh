#!/bin/sh
# Runs a SLURM cluster of two nodes until stdin closes. It is the first process of private network,
# process and mount namespaces, so the daemons see only loopback and all end with it.
# $1 is the tree of packages, and the working folder is the cluster's own.
set -eu
packages=$1
plugins=$packages/usr/lib/x86_64-linux-gnu/slurm-wlm

ip link set lo up
# With 127.0.0.1 as its only address, the C library takes the machine to have no IPv4.
ip address add 127.0.0.2/8 dev lo
printf '127.0.0.1 localhost head n1 n2\n' >hosts
mount --bind hosts /etc/hosts
hostname head

cat >slurm.conf <<EOF
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
PluginDir=$plugins
PlugStackConfig=/dev/null
MailProg=/bin/true
StateSaveLocation=$PWD/state
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdSpoolDir=$PWD/%n/spool
SlurmdPidFile=$PWD/%n/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
ReturnToService=2
NodeName=n1 NodeAddr=127.0.0.1 Port=17001 CPUs=32
NodeName=n2 NodeAddr=127.0.0.1 Port=17002 CPUs=32
PartitionName=gpu Nodes=ALL Default=YES State=UP
EOF

mungekey --create --keyfile=munge.key
munged --force --socket="$PWD/munge.socket" --key-file="$PWD/munge.key" --log-file="$PWD/munge.log" \
  --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" --origin=127.0.0.1
slurmctld -D -c >slurmctld.log 2>&1 &

# Each node has its own host name, time since boot, and temporary folder behind one path.
mkdir tmp
for node in 1 2; do
  mkdir -p "n$node/spool" "n$node/tmp"
  unshare --uts --mount --fork --time --boottime "$((node * 100000))" sh -c \
    "hostname n$node && mount --bind n$node/tmp tmp && exec slurmd -D -N n$node -d '$packages/usr/sbin/slurmstepd'" \
    >"n$node/log" 2>&1 &
done

# shellcheck disable=SC2016 # The inner shell expands it.
timeout 20 sh -c 'until [ "$(sinfo --noheader --states=idle --format=%D 2>/dev/null)" = 2 ]; do sleep 0.1; done'
touch ready
cat >/dev/null
