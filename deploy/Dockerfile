# One tensord task. No container engine has built this file: docs/kubernetes.md says how it is tested.
#
#   tools/bazel build //:package
#   context=$(mktemp -d) && cp bazel-bin/tensord.tar.gz "$context"
#   docker build -t tensord:0.2.0 -f deploy/Dockerfile "$context"
#   docker run -p 2222:2222 tensord:0.2.0 --cluster_spec='ps|ps0:2222,worker|worker0:2222' --job_name=ps
#
# A client on the container's host comes from the bridge's address, which no cluster names. Admit it
# with -e TENSORD_ALLOW_FROM=172.17.0.1, or whichever address the refusal gives.

# The tarball needs nothing from the base image but glibc. kubernetes/job.yaml also needs sh.
ARG BASE=debian:12-slim
FROM ${BASE}

ADD tensord.tar.gz /opt/
ENV PATH=/opt/tensord/bin:$PATH

# A number, so that an orchestrator can tell that it is not root.
USER 65532:65532
EXPOSE 2222
ENTRYPOINT ["/opt/tensord/bin/tensord"]
# The server's own default address is on loopback, which nothing outside the container can reach.
CMD ["--cluster_spec=localhost|0.0.0.0:2222"]
