// Draws the Sheet of sheet.py. Its strings are shown, and never evaluated.

#let sheet = json(bytes(sys.inputs.sheet))
#let sides = (start: start, center: center, end: end, justify: start)

#let draw-span(span) = {
  if span.picture != "" { return box(image(span.picture, width: span.size * 1pt)) }
  let body = span.text.split("\t").join(h(2em))
  if body == none { return }
  if span.counter == "PAGE" { body = context counter(page).display() }
  if span.counter == "NUMPAGES" { body = context counter(page).final().first() }
  if span.code { body = text(font: "DejaVu Sans Mono", size: 0.85em, body) }
  if span.bold { body = text(weight: "bold", body) }
  if span.italic { body = text(style: "italic", body) }
  if span.underline or span.link != "" { body = underline(body) }
  if span.strike { body = strike(body) }
  if span.script == "superscript" { body = super(body) }
  if span.script == "subscript" { body = sub(body) }
  if span.size > 0 { body = text(size: span.size * 1pt, body) }
  if span.color != "" { body = text(fill: rgb(span.color), body) }
  if span.link != "" { body = link(span.link, body) }
  body
}

#let draw(blocks, inside: false) = for (index, part) in blocks.enumerate() {
  let words = [#part.spans.map(draw-span).join()]
  let side = sides.at(part.align)
  if part.kind == "heading" {
    align(side, heading(level: part.level, words))
  } else if part.kind == "rule" {
    line(length: 100%, stroke: 0.5pt + gray)
  } else if part.kind == "break" {
    if not inside { pagebreak(weak: true) }
  } else if part.kind == "table" {
    let across(row) = row.map(cell => cell.columns).sum(default: 0)
    let count = calc.max(1, ..part.rows.map(across))
    let rows = part.rows.map(row => {
      row.map(cell => table.cell(colspan: cell.columns, draw(cell.blocks, inside: true)))
      ([],) * (count - across(row))
    })
    let measured = part.widths.len() == count and part.widths.all(width => width > 0)
    let columns = if measured { part.widths.map(width => width * 1fr) } else { count }
    table(columns: columns, stroke: 0.5pt + gray, inset: 6pt, ..rows.flatten())
  } else {
    set par(justify: part.align == "justify")
    let follows = index > 0 and blocks.at(index - 1).tight
    let above = if part.tight and follows { 0.65em } else { 1.2em }
    let body = if part.spans == () { v(0.5em) } else { align(side, words) }
    if part.marker != "" {
      body = grid(columns: (auto, 1fr), gutter: 0.6em, part.marker, body)
    }
    let indent = if part.marker != "" { part.level - 0.6 } else { part.level }
    align(side, block(above: above, below: 0.65em, inset: (left: indent * 1.6em), body))
  }
}

#set document(title: sys.inputs.title, keywords: sys.inputs.salt)
#set text(size: 11pt, ligatures: false)
#show heading: set block(above: 1.5em, below: 0.9em)
#let edge(blocks) = if blocks != () { draw(blocks, inside: true) }
#context {
  let room(blocks) = calc.max(
    2.5cm, 1.5cm + 1.43 * measure(width: sheet.width * 1pt - 5cm, [#edge(blocks)]).height,
  )
  set page(
    width: sheet.width * 1pt,
    height: sheet.height * 1pt,
    margin: (x: 2.5cm, top: room(sheet.header), bottom: room(sheet.footer)),
    header: edge(sheet.header),
    footer: edge(sheet.footer),
  )
  draw(sheet.blocks)
}
