#!/usr/bin/env bash
# Installs the Debian packages without which some tests are skipped. It needs root.
# The tests start their own daemons, so the packages' own start neither now nor at the next boot.
set -euo pipefail
PATH=$PATH:/usr/sbin
declare -A package_of=(
  [ip]=iproute2 [nft]=nftables [openssl]=openssl [munged]=munge [slurmctld]=slurm-wlm
  [slurmd]=slurm-wlm [promtool]=prometheus
)
declare -A service_of=([munged]=munge [slurmctld]=slurmctld [slurmd]=slurmd [promtool]=prometheus)

packages=() services=()
for program in "${!package_of[@]}"; do
  if hash "$program" 2>/dev/null; then continue; fi
  packages+=("${package_of[$program]}")
  if [[ ${service_of[$program]:-} ]]; then services+=("${service_of[$program]}"); fi
done
((${#packages[@]} > 0)) || exit 0

# A package asks this script whether it may start its service.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'rm -f $policy' EXIT
  printf '#!/bin/sh\nexit 101\n' >$policy
  chmod +x $policy
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
for service in "${services[@]}"; do update-rc.d "$service" disable; done
