# The bundle is plain JavaScript, so one native build serves every architecture, with no emulation.
FROM --platform=$BUILDPLATFORM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json LICENSE ./
COPY scripts/build.js scripts/
COPY src src/
COPY providers providers/
RUN npm run build && cp LICENSE dist/ && ln -s poddns.js dist/poddns && chmod -R a+rX dist

FROM node:24-slim
LABEL org.opencontainers.image.title="poddns" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /src/dist /app
# For `kubectl exec ... -- poddns check`.
ENV PATH=/app:$PATH
USER 65532:65532
EXPOSE 7979
# Node takes the percentage from the container's memory limit.
ENTRYPOINT ["node", "--max-old-space-size-percentage=70", "/app/poddns.js"]
CMD ["run"]
