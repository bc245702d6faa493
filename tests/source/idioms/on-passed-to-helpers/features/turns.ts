export default function (on: any) {
  on('turn.complete', async ($: any, e: any, next: any) => {
    await $.store.set('turns', ((await $.store.get('turns')) ?? 0) + 1)
    return next(e)
  })
}
