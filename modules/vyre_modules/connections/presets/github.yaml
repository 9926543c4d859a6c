title: GitHub
about: Read issues and pull requests, and ask to open, comment on or merge them.
documentation: https://docs.github.com/rest/using-the-rest-api/getting-started-with-the-rest-api
guide:
  - At https://github.com/settings/personal-access-tokens make a fine-grained token.
  - Choose only the repositories that agents should see.
  - Give it read and write access to Issues and Pull requests. Merging also needs write access to Contents.
accounts: [shared, personal]
questions:
  - {name: token, label: Access token, secret: true, personal: true}
settings:
  type: http
  base_url: https://api.github.com
  headers:
    Authorization: Bearer ${token}
    Accept: application/vnd.github+json
    X-GitHub-Api-Version: "2022-11-28"
  test: whoami
  operations:
    whoami: {kind: read, method: GET, path: /user, description: Say whose token it is.}
    search:
      kind: read
      method: GET
      path: /search/issues
      description: Search issues and pull requests, as in "repo:OWNER/NAME is:issue is:open crash".
      input:
        required: [q]
        properties:
          q: {type: string, maxLength: 500}
          per_page: &size {type: integer, minimum: 1, maximum: 100}
          page: &number {type: integer, minimum: 1}
    issues:
      kind: read
      method: GET
      path: /repos/{owner}/{repo}/issues
      description: List a repository's issues and pull requests.
      input:
        properties:
          owner: &name {type: string, pattern: '^[A-Za-z0-9_.-]{1,100}$'}
          repo: *name
          state: {enum: [open, closed, all]}
          per_page: *size
          page: *number
    issue:
      kind: read
      method: GET
      path: /repos/{owner}/{repo}/issues/{number}
      description: Read an issue.
      input:
        properties: &one {owner: *name, repo: *name, number: *number}
    comments:
      kind: read
      method: GET
      path: /repos/{owner}/{repo}/issues/{number}/comments
      description: Read the comments on an issue or pull request.
      input:
        properties: {<<: *one, per_page: *size, page: *number}
    pull:
      kind: read
      method: GET
      path: /repos/{owner}/{repo}/pulls/{number}
      description: Read a pull request.
      input: {properties: *one}
    open_issue:
      kind: send
      method: POST
      path: /repos/{owner}/{repo}/issues
      description: Ask to open an issue.
      card: {title: Open an issue, to: repo, text: body}
      input:
        required: [title]
        additionalProperties: false
        properties:
          owner: *name
          repo: *name
          title: &text {type: string, minLength: 1}
          body: *text
          labels: {type: array, items: *text}
    comment:
      kind: send
      method: POST
      path: /repos/{owner}/{repo}/issues/{number}/comments
      description: Ask to comment on an issue or pull request.
      card: {title: Comment, to: repo, text: body}
      input:
        required: [body]
        additionalProperties: false
        properties: {<<: *one, body: *text}
    open_pull:
      kind: send
      method: POST
      path: /repos/{owner}/{repo}/pulls
      description: Ask to open a pull request from the branch head into the branch base.
      card: {title: Open a pull request, to: repo, text: body}
      input:
        required: [title, head, base]
        additionalProperties: false
        properties: {owner: *name, repo: *name, title: *text, head: *text, base: *text, body: *text, draft: {type: boolean}}
    merge:
      kind: change
      method: PUT
      path: /repos/{owner}/{repo}/pulls/{number}/merge
      description: Ask to merge a pull request. It fails if its head is no longer sha.
      card: {title: Merge a pull request, to: repo}
      input:
        required: [sha]
        additionalProperties: false
        properties: {<<: *one, sha: {type: string, pattern: '^[0-9a-f]{40}$'}, merge_method: {enum: [merge, squash, rebase]}}
