version: "3"

tasks:
  image:
    desc: Build the toolkit's image (IMAGE=name, BASE_IMAGE=name, OLDER_POSTGRES=majors)
    vars:
      IMAGE: '{{.IMAGE | default "temporal-ops:local"}}'
    cmd: >-
      docker build --tag {{shellQuote .IMAGE}}
      {{if .BASE_IMAGE}}--build-arg BASE_IMAGE={{shellQuote .BASE_IMAGE}}{{end}}
      {{if .OLDER_POSTGRES}}--build-arg OLDER_POSTGRES={{shellQuote .OLDER_POSTGRES}}{{end}}
      --build-arg PIP_INDEX_URL --build-arg PIP_NO_INDEX .

  test:kubernetes:
    desc: Test the charts and the Kubernetes target on a real one-node cluster (needs root)
    cmd: pytest tests/kubernetes {{.CLI_ARGS}}

  test:containers:
    desc: Build the toolkit's image and run smoke from it against PostgreSQL and the server in Docker
    cmd: pytest tests/containers {{.CLI_ARGS}}
