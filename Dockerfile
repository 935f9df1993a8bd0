# The bundle is plain JavaScript, so one native build serves every architecture, with no emulation.
FROM --platform=$BUILDPLATFORM node:24-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && ln -s poddns.js dist/poddns && chmod -R a+rX dist

FROM node:24-slim
LABEL org.opencontainers.image.title="poddns" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /src/dist /app
# For `kubectl exec ... -- poddns check`.
ENV PATH=/app:$PATH
USER 65532:65532
EXPOSE 7979
# The heap may use 80% of the container's memory limit. A small young generation keeps resident memory low.
ENTRYPOINT ["node", "--max-old-space-size-percentage=80", "--max-semi-space-size=4", "/app/poddns.js"]
CMD ["run"]
