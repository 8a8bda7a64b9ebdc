packages: [{local: packages/rules}]
