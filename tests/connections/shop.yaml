openapi: 3.0.3
info: {title: Shop, version: 2024-01-01}
servers:
  - url: https://{region}.example.com/v1
    variables: {region: {default: eu}}
paths:
  /orders/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    get:
      operationId: getOrder
      summary: Read an order, with its Größe
      parameters:
        - {name: country, in: query, schema: {type: string, enum: [NO, SE]}}
      responses: {200: {description: The order}}
    delete: {operationId: dropOrder}
  /orders/{id}/cancel:
    get: {parameters: [{$ref: "#/components/parameters/Id"}]}
  /refunds:
    post:
      operationId: createRefund
      parameters:
        - {name: notify, in: query, schema: {type: boolean}}
        - {name: Idempotency-Key, in: header, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Refund"}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Api-Key}
  parameters:
    Id: {name: id, in: path, required: true, schema: {type: integer}}
  schemas:
    Refund:
      required: [id, amount]
      properties:
        id: {type: string, readOnly: true}
        amount: {type: integer, minimum: "1", maximum: 9223372036854775807}
        note: {type: string, nullable: true}
        parent: {$ref: "#/components/schemas/Refund"}
