title: Brave Search
about: Search the web. Unless you name people, every member may.
documentation: https://api-dashboard.search.brave.com/documentation/quickstart
guide:
  - At https://api-dashboard.search.brave.com subscribe to a plan, and make an API key.
  - Agents search once research is on. Brave sees each query.
accounts: [shared]
questions:
  - {name: key, label: API key, secret: true}
settings:
  type: search
  engine: brave
  base_url: https://api.search.brave.com
  headers: {X-Subscription-Token: "${key}"}
