// What the page shows is in the address's fragment, so links and the back button work.

import { queryString } from "./api.js";

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (values) => `#${queryString(values)}`;
export const go = (values) => location.assign(linkTo(values));
export const replaceRoute = (values) => history.replaceState(null, "", linkTo(values));
