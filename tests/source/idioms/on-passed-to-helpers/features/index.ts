export * from './secrets.js'
export { default as countTurns } from './turns'
