#!/bin/sh
# Slurm's TaskProlog, which runs before every batch script and task. docs/site.md explains it.
# It only prints variables. It touches no shared folder but the installation, and always succeeds.

PREFIX=/opt/onlinetrace    # the virtual environment, with always-on.yaml and always-on.so beside its bin/
RUNS=/var/lib/onlinetrace  # holds a folder for each user, and is the same on all hosts

[ -r "$PREFIX/always-on.so" ] || exit 0

echo "export ONLINETRACE_SITE_RUN=$PREFIX/bin/onlinetrace-run"
echo "export ONLINETRACE_SITE_CONFIG=$PREFIX/always-on.yaml"
echo "export ONLINETRACE_SITE_OUTPUT=$RUNS/$SLURM_JOB_USER/$SLURM_JOB_ID"
case "$LD_PRELOAD" in
*"$PREFIX/always-on.so"*) ;;
*) echo "export LD_PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$PREFIX/always-on.so" ;;
esac
exit 0
