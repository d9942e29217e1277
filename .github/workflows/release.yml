name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      - name: Name the release
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"

      - name: Build the wheel, the charts and the collection
        run: |
          ./task lint
          .venv/bin/python -m build
          helm package helm/temporal helm/postgres --destination dist
          .venv/bin/ansible-galaxy collection build ansible --output-path dist

      - name: Check that every file carries the tag's version
        run: |
          for file in dist/*; do
            [[ $file == *-"$VERSION"[-.]* ]] || { echo "$file is not version $VERSION"; exit 1; }
          done

      - name: Run smoke on the image, against Temporal's official images
        run: ./task test:containers
        env:
          TEMPORAL_OPS_TEST_PULL: "1"

      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$REGISTRY/temporal-ops:$VERSION" --push .
          for chart in temporal postgres; do
            helm push "dist/$chart-$VERSION.tgz" "oci://$REGISTRY/charts"
          done
          gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
