# Build from the root of the repository:
#   docker build -f examples/website/Dockerfile -t website-operator:dev .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /website-operator ./examples/website

FROM scratch
COPY --from=build /website-operator /
USER 65532:65532
ENTRYPOINT ["/website-operator"]
