ARG BASE=python:3.14-slim

# A stage of its own, so that other edits to pyproject.toml keep the dependency layer.
FROM ${BASE} AS requirements
COPY pyproject.toml constraints.txt /
RUN python -c 'import tomllib; \
print(*tomllib.load(open("/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
    > /requirements.txt

FROM ${BASE} AS package
COPY constraints.txt /
RUN pip install --no-cache-dir --constraint /constraints.txt hatchling
COPY pyproject.toml /source/
COPY operator /source/operator
# The package's metadata needs a README. An empty one keeps edits to the docs out of the image.
RUN touch /source/README.md \
    && pip install --no-cache-dir --no-deps --no-build-isolation --no-compile --root /package /source \
    && python -m compileall -q -s /package -p / --invalidation-mode unchecked-hash /package

FROM ${BASE}
# For `kubectl userruntime move` and `share sync`.
RUN command -v rsync || { apt-get update && apt-get install --yes --no-install-recommends rsync \
    && rm -r /var/lib/apt/lists; }
COPY --from=requirements /requirements.txt /constraints.txt /usr/share/userruntime/
# The root file system is read-only at run time, so whatever is not compiled here, the standard
# library included, would be compiled again at every start.
RUN cd /usr/share/userruntime \
    && pip install --no-cache-dir --no-compile --constraint constraints.txt --requirement requirements.txt \
    && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash \
       -x '/(tests?|idlelib|pip|tkinter)/' \
       "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=package /package /
USER 65532:65532
CMD ["userruntime-operator"]
