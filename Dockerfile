FROM python:3.13-slim

# PyPI's torch brings gigabytes of CUDA, so only the GPU image asks for it.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /usr/src/tempocast

# The dependencies are a layer of their own, so that a change to the code does not fetch them again.
COPY pyproject.toml .
RUN python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt \
    && pip install --no-deps --index-url "$TORCH_INDEX" "$(grep ^torch requirements.txt)" \
    && pip install --requirement requirements.txt
COPY . .
RUN pip install --no-deps . && useradd --uid 10001 --create-home --home-dir /var/lib/tempocast tempocast

# Numba would write its compiled loops beside the installed code, which this user cannot.
ENV NUMBA_CACHE_DIR=/var/lib/tempocast/numba TEMPOCAST_DATA=/var/lib/tempocast/data
USER 10001
WORKDIR /var/lib/tempocast
VOLUME /var/lib/tempocast
EXPOSE 8000
ENTRYPOINT ["tempocast"]
CMD ["serve", "--host", "0.0.0.0"]
