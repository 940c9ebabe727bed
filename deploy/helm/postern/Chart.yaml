apiVersion: v2
name: postern
description: The guarded door between AI agents and PostgreSQL
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
