"use strict";

// With a validator, Swagger UI would send this service's address to another site.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#swagger-ui", deepLinking: true, validatorUrl: null });
