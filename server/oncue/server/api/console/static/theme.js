// Apart from console.js, because it must run before the page is first painted.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
