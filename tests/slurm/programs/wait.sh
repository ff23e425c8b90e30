#!/bin/bash
# Stands for training: it lasts until the file "finish" exists. Like a program that saves its work
# when it is told to stop, it exits with 0 on SIGTERM.
trap 'echo "Saved on SIGTERM"; exit 0' TERM
trap 'echo "Saved on SIGUSR1"' USR1
until (: <"/dev/tcp/$SLURMD_NODENAME/${TENSORD_TARGET##*:}") 2>/dev/null; do sleep 0.1; done
echo "Training"
until [[ -e finish ]]; do sleep 0.1; done
