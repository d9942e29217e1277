# The layout of the official chart from its 1.0, inside another chart's values.
shop:
  replicas: 2
platform:
  temporal:
    server:
      image: {tag: 1.31.2}
      internal-frontend: {enabled: true}
      config:
        logLevel: warn
        clusterMetadata: {currentClusterName: europe}
        authorization:
          authorizer: default
          claimMapper: default
          jwtKeyProvider: {keySourceURIs: ["https://login.example.com/keys"]}
        tls:
          frontend:
            server: {certFile: /certs/tls.crt}
        persistence:
          numHistoryShards: 64
          datastores:
            default:
              sql:
                pluginName: postgres12_pgx
                databaseName: temporal
                connectAddr: "[fd00::5]:5432"
                user: temporal
                existingSecret: temporal-db
                secretKey: pw
                manageSchema: true
            visibility:
              elasticsearch:
                url: {scheme: http, host: "search:9200"}
      archival:
        history: {state: enabled, provider: {s3store: {region: eu-west-1}}}
      namespaceDefaults:
        archival:
          history: {state: enabled, URI: "s3://histories/europe"}
    web:
      enabled: false
