title: SearXNG
about: Search the web through your own SearXNG. Unless you name people, every member may.
documentation: https://docs.searxng.org/dev/search_api.html
guide:
  - In its settings.yml, add json to search.formats, and restart it.
  - Agents search once research is on. The engines behind it see each query.
accounts: [shared]
questions:
  - {name: url, label: Address, hint: 'Such as https://search.example.com. It may be on your own network.', pattern: 'https?://\S+'}
settings:
  type: search
  engine: searxng
  base_url: ${url}
  private: true
